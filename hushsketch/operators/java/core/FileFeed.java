package hushsketch;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import java.util.zip.CRC32C;

/**
 * A file's chunks, cut by Python. Its offset counts chunks, and its end seals everything. A file is
 * known by the checksum of the chunks read so far, so a copy will do and a changed one won't.
 */
public final class FileFeed implements Feed {
    private final Lane lane;
    private final PartitionSeals position;
    private final Consumer<byte[]> output;
    private final Child reader;
    private final CRC32C checksum = new CRC32C();

    /** `cutAsInVersion1` says whether a lane of that version, which has no checksum, counted the same chunks. */
    public static Factory of(Child.Task task, boolean cutAsInVersion1) {
        return (lanes, output) -> new FileFeed(task, cutAsInVersion1, lanes.getOrDefault(0, finished()), output);
    }

    private FileFeed(Child.Task task, boolean cutAsInVersion1, Lane lane, Consumer<byte[]> output) throws IOException {
        if (lane.source.startsWith(Lane.TOPIC)) {
            throw Refusal.lasting("the job's offsets are those of " + lane.source + ", but its source is a file; "
                    + "go back to that topic, or " + Refusal.START_AFRESH);
        }
        this.lane = lane;
        this.output = output;
        position = lane.partitions.computeIfAbsent(0, number -> new PartitionSeals(0, Long.MIN_VALUE));
        if (!cutAsInVersion1 && lane.source.equals(Lane.FILE) && position.sealed() < Long.MAX_VALUE) {
            throw Refusal.lasting("the savepoint is from the middle of a file, which is now cut or read otherwise "
                    + "(under `input.multiline: false`, as CSV that isn't UTF-8, or as Parquet with long values or "
                    + "with keys of bytes, float32 or times), so rows could count twice; "
                    + Refusal.START_AFRESH);
        }
        reader = new Child(task);
        long skipped = 0;
        while (skipped < position.offset && next().length > 0) {
            skipped++;
        }
        if (!name().startsWith(lane.source)) {
            reader.close();
            throw Refusal.lasting("the source differs from the file that the savepoint has read part of; "
                    + "go back to that file, or " + Refusal.START_AFRESH);
        }
    }

    @Override
    public boolean poll() throws IOException {
        byte[] chunk = next();
        if (chunk.length > 0) {
            output.accept(Messages.start(Messages.CHUNK, Long.MIN_VALUE, chunk.length).put(chunk).array());
        } else {
            position.seal(Long.MAX_VALUE);
        }
        position.offset++;
        lane.source = name();
        return true;
    }

    @Override
    public long sealed() {
        return position.sealed();
    }

    @Override
    public void close() {
        reader.close();
    }

    private byte[] next() throws IOException {
        byte[] chunk = reader.receive();
        checksum.update(ByteBuffer.allocate(Integer.BYTES).putInt(chunk.length).array());
        checksum.update(chunk);
        return chunk;
    }

    private String name() {
        return String.format("%s (checksum %08x)", Lane.FILE, checksum.getValue());
    }

    /** Flink keeps no state for a reader that has finished. */
    private static Lane finished() {
        Lane lane = new Lane(0, Long.MAX_VALUE);
        lane.partitions.put(0, new PartitionSeals(0, Long.MAX_VALUE));
        return lane;
    }
}
