package hushsketch;

import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.api.java.typeutils.RowTypeInfo;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.transformations.UnionTransformation;
import org.apache.flink.types.Row;

/** What Python calls. Savepoints find state by the ids given here, so they never change. */
public final class Streams {
    static final TypeInformation<byte[]> BYTES =
            PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;

    private Streams() {}

    public static DataStream<byte[]> read(
            StreamExecutionEnvironment env, Feed.Factory feed, Clock clock, long stride, int readers, String id) {
        FeedSource source = new FeedSource(feed, clock, stride);
        return env.fromSource(source, WatermarkStrategy.noWatermarks(), "read", BYTES)
                .uid(id + "/read")
                .setParallelism(readers);
    }

    public static DataStream<byte[]> batch(DataStream<Object> records, Clock clock) {
        return records.transform("batch", BYTES, new Batcher(clock))
                .setParallelism(records.getParallelism());
    }

    /** Each receiver hears from one marker: either its own, or the only one. */
    public static DataStream<byte[]> mark(DataStream<byte[]> batches, int receivers) {
        boolean dealing = batches.getParallelism() < receivers;
        DataStream<byte[]> marked =
                batches.transform("mark", BYTES, new Marker(dealing ? receivers : 1))
                        .setParallelism(batches.getParallelism());
        return dealing ? marked.partitionCustom((Integer target, int count) -> target, Messages::target) : marked;
    }

    public static DataStream<byte[]> encode(DataStream<Row> rows, RowEncoder encoder) {
        return rows.map(encoder, BYTES).name("encode").setParallelism(rows.getParallelism());
    }

    /**
     * Returns the releases. The Table API runs only what lies upstream of its own sinks, so they
     * come in a union with the publisher, which adds no element but can't be left out of a job.
     */
    public static DataStream<byte[]> publish(DataStream<byte[]> fromPython, Child.Task task, String id)
            throws ReflectiveOperationException {
        PythonOperators.mend(fromPython.getTransformation());
        DataStream<byte[]> releases = fromPython.filter(new OpenWindowGauge()).name("windows").setParallelism(1);
        DataStreamSink<byte[]> publisher =
                releases.sinkTo(new PublishingSink(task)).name("publish").uid(id + "/publish").setParallelism(1);
        return new DataStream<>(
                releases.getExecutionEnvironment(),
                new UnionTransformation<>(List.of(releases.getTransformation(), publisher.getTransformation())));
    }

    /** `releases` is null if the sink is another job's. */
    @SuppressWarnings("unchecked")
    public static DataStream<byte[]> follow(
            StreamExecutionEnvironment env, DataStream<?> releases, Child.Task task, String name) {
        String id = unusedId(env, name);
        String signal = UUID.randomUUID().toString();
        DataStream<Long> alive = env.fromSource(new KeepAlive(signal), WatermarkStrategy.noWatermarks(), "keep alive")
                .uid(id + "/alive")
                .setParallelism(1);
        DataStream<byte[]> items = ((DataStream<byte[]>) (releases == null ? alive : releases))
                .connect(alive)
                .transform("follow", BYTES, new SinkFollower(task, signal))
                .uid(id)
                .setParallelism(1)
                .slotSharingGroup("default");
        for (DataStream<?> stream : List.of(alive, items)) {
            stream.getTransformation().setCoLocationGroupKey(signal); // they share a JVM
            stream.getTransformation().setMaxParallelism(1);
        }
        return items;
    }

    public static DataStream<byte[]> retype(DataStream<byte[]> items, TypeInformation<byte[]> type) {
        return items.map(item -> item, type).name("summaries").setParallelism(1);
    }

    public static DataStream<Row> decodeAnswers(DataStream<byte[]> answers, RowTypeInfo type) {
        return answers.map(new AnswerDecoder(type), type).name("answers").setParallelism(1);
    }

    private static String unusedId(StreamExecutionEnvironment env, String name) {
        List<String> used = env.getTransformations().stream().map(Transformation::getUid).toList();
        return IntStream.iterate(1, number -> number + 1)
                .mapToObj(number -> name + "/" + number)
                .filter(id -> !used.contains(id))
                .findFirst()
                .orElseThrow();
    }

    /** One key for each key group, so that shards spread evenly at any parallelism. */
    public static int[] keyOfEachGroup(int groups) {
        return IntStream.range(0, groups)
                .map(group -> IntStream.iterate(0, key -> key + 1)
                        .filter(key -> KeyGroupRangeAssignment.assignToKeyGroup(Row.of(key), groups) == group)
                        .findFirst()
                        .getAsInt())
                .toArray();
    }
}
