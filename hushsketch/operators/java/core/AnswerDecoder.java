package hushsketch;

import java.io.IOException;
import java.time.Instant;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.typeutils.RowTypeInfo;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.types.Row;

/** An answer, from the JSON array that operators/follower.py writes. Times come as milliseconds. */
final class AnswerDecoder implements MapFunction<byte[], Row> {
    private static final long serialVersionUID = 2L;
    private static final ObjectMapper JSON = new ObjectMapper();

    private final RowTypeInfo type;

    AnswerDecoder(RowTypeInfo type) {
        this.type = type;
    }

    @Override
    public Row map(byte[] answer) throws IOException {
        Object[] cells = JSON.readValue(answer, Object[].class);
        for (int column = 0; column < cells.length; column++) {
            if (cells[column] instanceof Number millis && Types.INSTANT.equals(type.getTypeAt(column))) {
                cells[column] = Instant.ofEpochMilli(millis.longValue());
            }
        }
        return Row.of(cells);
    }
}
