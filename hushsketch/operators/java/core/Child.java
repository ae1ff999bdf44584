package hushsketch;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;

/** A Python process on a pipe, so that Java repeats no Python logic. See operators/child.py. */
public final class Child implements AutoCloseable {
    /** The interpreter, and the pickled task that it runs. */
    public record Task(String python, byte[] pickled) implements Serializable {}

    private final Process process;
    private final DataOutputStream requests;
    private final DataInputStream replies;

    Child(Task task) throws IOException {
        process =
                new ProcessBuilder(task.python(), "-P", "-m", "hushsketch.operators.child")
                        .redirectError(ProcessBuilder.Redirect.INHERIT)
                        .start();
        requests = new DataOutputStream(process.getOutputStream());
        replies = new DataInputStream(new BufferedInputStream(process.getInputStream()));
        send(task.pickled());
    }

    void send(byte[] frame) throws IOException {
        requests.writeInt(frame.length);
        requests.write(frame);
        requests.flush();
    }

    byte[] receive() throws IOException {
        try {
            int length = replies.readInt();
            byte[] frame = new byte[Math.abs(length)];
            replies.readFully(frame);
            if (length < 0) {
                String error = new String(frame, StandardCharsets.UTF_8);
                Refusal.check(error);
                throw new IOException(error);
            }
            return frame;
        } catch (EOFException e) {
            throw new IOException("the Python process ended; is hushsketch installed for it?", e);
        }
    }

    @Override
    public void close() {
        process.destroy();
    }
}
