package hushsketch;

import org.apache.flink.runtime.execution.SuppressRestartsException;

/** An error for the user. The command finds it in a stack trace by its prefix. */
public final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1L;

    static final String START_AFRESH = "start without the savepoint (--fresh, for `run`), and the ledger will "
            + "withhold what is already published";

    private static final String PREFIX = "hushsketch.support.errors.JobError: ";

    Refusal(String message) {
        super(PREFIX + message);
    }

    /** Fails the job for good if Python's error, which may end a traceback, is a JobError. */
    static void check(String error) {
        int start = error.indexOf(PREFIX);
        if (start >= 0) {
            throw lasting(error.substring(start + PREFIX.length()).lines().findFirst().orElse(""));
        }
    }

    /** Fails the job for good, since no restart would help. */
    static RuntimeException lasting(String message) {
        return new SuppressRestartsException(new Refusal(message));
    }
}
