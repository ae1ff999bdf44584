package hushsketch;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.flink.runtime.execution.SuppressRestartsException;

/** An error for the user. The command finds it in a stack trace by its prefix. */
public final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1L;

    static final String START_AFRESH = "start without the savepoint (--fresh, for `run`), and the ledger will "
            + "withhold what is already published";

    private static final String PREFIX = "hushsketch.errors.JobError: ";

    Refusal(String message) {
        super(PREFIX + message);
    }

    /** Throws a message from Python that is a JobError. */
    static void check(byte[] message) {
        if (new String(message, 0, Math.min(message.length, PREFIX.length()), UTF_8).equals(PREFIX)) {
            throw lasting(new String(message, UTF_8).substring(PREFIX.length()));
        }
    }

    /** Fails the job for good, since no restart would help. */
    static RuntimeException lasting(String message) {
        return new SuppressRestartsException(new Refusal(message));
    }
}
