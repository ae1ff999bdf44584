package hushsketch;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;

/** Puts the key and headers that a job reads before a record's value, as ingest/key_and_headers.py does. */
record KeyAndHeaders(boolean key, ArrayList<String> headers) implements Serializable {
    ByteBuffer valueOf(ConsumerRecord<ByteBuffer, ByteBuffer> record) {
        if (!key && headers.isEmpty()) {
            return record.value();
        }
        List<ByteBuffer> parts = new ArrayList<>();
        if (key) {
            addWithLength(parts, record.key());
        }
        for (String name : headers) {
            Header header = record.headers().lastHeader(name);
            addWithLength(parts, header == null || header.value() == null ? null : ByteBuffer.wrap(header.value()));
        }
        if (record.value() != null) {
            parts.add(record.value());
        }
        long size = parts.stream().mapToLong(ByteBuffer::remaining).sum();
        ByteBuffer whole = ByteBuffer.allocate((int) Math.min(size, RecordBatch.KEPT_BYTES));
        for (ByteBuffer part : parts) {
            whole.put(part.slice().limit(Math.min(part.remaining(), whole.remaining())));
        }
        return whole.flip();
    }

    private static void addWithLength(List<ByteBuffer> parts, ByteBuffer part) {
        int length = part == null ? 0 : part.remaining();
        parts.add(ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN).putInt(0, length));
        if (part != null) {
            parts.add(part);
        }
    }
}
