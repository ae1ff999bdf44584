package hushsketch;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.MetricGroup;
import org.slf4j.LoggerFactory;

/**
 * Each release is its own committable, so it goes to the publisher only once a completed
 * checkpoint holds those very bytes, and goes again, unchanged, after a failure.
 */
final class PublishingSink implements Sink<byte[]>, SupportsCommitter<byte[]> {
    private static final long serialVersionUID = 1L;

    private final Child.Task task;

    PublishingSink(Child.Task task) {
        this.task = task;
    }

    @Override
    public SinkWriter<byte[]> createWriter(WriterInitContext context) {
        return new Holder();
    }

    @Override
    public Committer<byte[]> createCommitter(CommitterInitContext context) throws IOException {
        return new Publisher(new Child(task), context.metricGroup().addGroup("hushsketch"));
    }

    @Override
    public SimpleVersionedSerializer<byte[]> getCommittableSerializer() {
        return new BytesSerializer<>(release -> release, release -> release);
    }

    private static final class Holder implements CommittingSinkWriter<byte[], byte[]> {
        private final List<byte[]> held = new ArrayList<>();

        @Override
        public void write(byte[] release, Context context) {
            held.add(release);
        }

        @Override
        public Collection<byte[]> prepareCommit() {
            List<byte[]> releases = List.copyOf(held);
            held.clear();
            return releases;
        }

        @Override
        public void flush(boolean endOfInput) {}

        @Override
        public void close() {}
    }

    private record Publisher(Child child, Counter published, Counter withheld) implements Committer<byte[]> {
        Publisher(Child child, MetricGroup metrics) {
            this(child, metrics.counter("published"), metrics.counter("withheld"));
        }

        @Override
        public void commit(Collection<CommitRequest<byte[]>> requests) throws IOException {
            for (CommitRequest<byte[]> request : requests) {
                child.send(request.getCommittable());
                byte[] reply = child.receive();
                (reply[0] == 1 ? published : withheld).inc();
                if (reply.length > 1) {
                    String remark = new String(reply, 1, reply.length - 1, StandardCharsets.UTF_8);
                    LoggerFactory.getLogger(PublishingSink.class).warn("hushsketch: {}", remark);
                }
            }
        }

        @Override
        public void close() {
            child.close();
        }
    }
}
