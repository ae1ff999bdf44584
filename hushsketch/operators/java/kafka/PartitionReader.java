package hushsketch;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;

/** Passes one partition's records to a batch. Those that no probe covers yet wait here. */
final class PartitionReader {
    private record Held(long offset, long timestamp, ByteBuffer value, Long seal) {}

    private static final String SEAL_HEADER = "hushsketch-seal";

    private final PartitionSeals seals;
    private final RecordBatch batch;
    private final boolean sealsInLog;
    private final KeyAndHeaders keyAndHeaders;
    private final Deque<Held> held = new ArrayDeque<>();
    private long heldBytes;

    PartitionReader(PartitionSeals seals, RecordBatch batch, boolean sealsInLog, KeyAndHeaders keyAndHeaders) {
        this.keyAndHeaders = keyAndHeaders;
        this.seals = seals;
        this.batch = batch;
        this.sealsInLog = sealsInLog;
    }

    boolean isWaiting() {
        return !held.isEmpty();
    }

    long heldBytes() {
        return heldBytes;
    }

    /** The first offset that hasn't come here. */
    long awaited() {
        return Math.max(seals.offset, held.isEmpty() ? 0 : held.getLast().offset() + 1);
    }

    void read(List<ConsumerRecord<ByteBuffer, ByteBuffer>> records) {
        for (ConsumerRecord<ByteBuffer, ByteBuffer> record : records) {
            Long seal = sealsInLog && record.value() == null ? loggedSeal(record) : null;
            if (held.isEmpty() && seals.covers(record.offset())) {
                pass(record.offset(), record.timestamp(), keyAndHeaders.valueOf(record), seal);
            } else {
                held.add(new Held(record.offset(), record.timestamp(), copy(keyAndHeaders.valueOf(record)), seal));
                heldBytes += held.getLast().value().capacity();
            }
        }
    }

    void release() {
        while (!held.isEmpty() && seals.covers(held.getFirst().offset())) {
            Held record = held.removeFirst();
            heldBytes -= record.value().capacity();
            pass(record.offset(), record.timestamp(), record.value(), record.seal());
        }
    }

    /** Only the consumer's position moves past transaction markers. */
    void advance(long position) {
        seals.advance(held.isEmpty() ? position : held.getFirst().offset());
    }

    private void pass(long offset, long timestamp, ByteBuffer value, Long seal) {
        if (!seals.take(offset, timestamp)) {
            return;
        }
        if (seal == null) {
            batch.add(value, timestamp, seals.sealed(), seals.horizon());
        } else {
            seals.seal(seal);
        }
    }

    /** The original would keep a whole fetch, or a whole inflated record, in memory. */
    private static ByteBuffer copy(ByteBuffer value) {
        byte[] kept = new byte[value == null ? 0 : Math.min(value.remaining(), RecordBatch.KEPT_BYTES)];
        if (value != null) {
            value.get(kept);
        }
        return ByteBuffer.wrap(kept);
    }

    private static Long loggedSeal(ConsumerRecord<?, ?> record) {
        Header header = record.headers().lastHeader(SEAL_HEADER);
        boolean valid = header != null && header.value() != null && header.value().length == Long.BYTES;
        return valid ? ByteBuffer.wrap(header.value()).getLong() : null;
    }
}
