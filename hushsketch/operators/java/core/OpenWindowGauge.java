package hushsketch;

import java.nio.ByteBuffer;
import org.apache.flink.api.common.functions.RichFilterFunction;

/**
 * Among its releases, Python sends the start of its oldest open window, as eight bytes. This takes
 * those out. It works out the age itself, so that the age goes on growing while Python is stuck.
 */
final class OpenWindowGauge extends RichFilterFunction<byte[]> {
    private static final long serialVersionUID = 1L;

    private transient volatile Long start;

    @Override
    public boolean filter(byte[] message) {
        if (message.length != Long.BYTES) {
            return true;
        }
        boolean first = start == null;
        start = ByteBuffer.wrap(message).getLong();
        if (first) {
            getRuntimeContext().getMetricGroup().addGroup("hushsketch").gauge(
                    "open_window_age_ms", () -> Math.max(System.currentTimeMillis() - start, 0));
        }
        return false;
    }
}
