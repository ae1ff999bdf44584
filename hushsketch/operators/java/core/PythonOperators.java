package hushsketch;

import java.lang.reflect.Field;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutorService;
import org.apache.beam.model.fnexecution.v1.BeamFnApi;
import org.apache.beam.runners.fnexecution.control.FnApiControlClient;
import org.apache.beam.runners.fnexecution.control.StageBundleFactory;
import org.apache.beam.runners.fnexecution.state.StateRequestHandler;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.api.java.typeutils.RowTypeInfo;
import org.apache.flink.python.PythonFunctionRunner;
import org.apache.flink.python.env.PythonDependencyInfo;
import org.apache.flink.python.env.process.ProcessPythonEnvironmentManager;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.streaming.api.functions.python.DataStreamPythonFunctionInfo;
import org.apache.flink.streaming.api.operators.SimpleOperatorFactory;
import org.apache.flink.streaming.api.operators.python.process.AbstractExternalDataStreamPythonFunctionOperator;
import org.apache.flink.streaming.api.operators.python.process.AbstractExternalPythonFunctionOperator;
import org.apache.flink.streaming.api.operators.python.process.ExternalPythonKeyedProcessOperator;
import org.apache.flink.streaming.api.operators.python.process.ExternalPythonProcessOperator;
import org.apache.flink.streaming.api.runners.python.beam.BeamPythonFunctionRunner;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.util.ExceptionUtils;
import org.slf4j.LoggerFactory;

/**
 * PyFlink's operators, with four faults mended. They travel in the job's jar, so a stock cluster
 * gets them too. This is the only Java that reaches into their private fields.
 *
 * <p>A cancelled operator closes without waiting for its bundle, which goes on in other threads:
 *
 * <ol>
 *   <li>Beam's DefaultJobBundleFactory.close sees that a bundle holds a reference, and then drops
 *       that reference itself. If the bundle has ended in between, the count goes negative and it
 *       throws. An exception from a cancelled task's cleanup is fatal to the TaskManager.
 *   <li>A slot's operators share one worker, which lives until the last of them closes. Its
 *       requests for state can so reach a RocksDB that has been freed, and crash the JVM.
 * </ol>
 *
 * <p>The third is that Beam logs the environment that PyFlink hands it, credentials included. The
 * fourth is that it can wait for ever on a dead worker: see {@link WorkerWatch}.
 */
public final class PythonOperators {
    private PythonOperators() {}

    /** Replaces the Python operators from this one back to the marker. */
    public static void mend(Transformation<?> last) throws ReflectiveOperationException {
        for (Transformation<?> step = last; ; step = step.getInputs().get(0)) {
            if (!(step instanceof OneInputTransformation<?, ?> operation)) {
                continue;
            }
            Object operator = operation.getOperator();
            if (operator instanceof ExternalPythonKeyedProcessOperator<?> keyed) {
                operator = new Keyed<>(keyed, keyed.getPythonFunctionInfo(), keyed.getProducedType());
            } else if (operator instanceof ExternalPythonProcessOperator<?, ?> plain) {
                operator = new Plain<>(plain, plain.getPythonFunctionInfo(), plain.getProducedType());
            } else {
                return;
            }
            field(SimpleOperatorFactory.class, "operator").set(operation.getOperatorFactory(), operator);
        }
    }

    private static final class Plain<I, O> extends ExternalPythonProcessOperator<I, O> {
        private static final long serialVersionUID = 1L;

        static {
            BeamPorts.close(); // as the task is unpacked, and so before any of its operators opens
        }

        private transient WorkerWatch watch;

        Plain(ExternalPythonProcessOperator<I, ?> like, DataStreamPythonFunctionInfo function, TypeInformation<O> type) {
            super(like.getConfiguration(), function, like.getInputTypeInfo(), type);
        }

        /** PyFlink fuses neighbouring functions into a copy of the first one's operator. */
        @Override
        public <T> AbstractExternalDataStreamPythonFunctionOperator<T> copy(
                DataStreamPythonFunctionInfo function, TypeInformation<T> type) {
            return new Plain<>(this, function, type);
        }

        @Override
        protected ProcessPythonEnvironmentManager createPythonEnvironmentManager() {
            return withoutCredentials(this, systemEnvEnabled);
        }

        @Override
        public void open() throws Exception {
            BeamPorts.requireClosed(getContainingTask().getJobConfiguration());
            super.open();
            watch = new WorkerWatch(this, pythonFunctionRunner);
        }

        @Override
        public void close() throws Exception {
            closeRunner(pythonFunctionRunner, watch);
            pythonFunctionRunner = null;
            super.close();
        }
    }

    private static final class Keyed<O> extends ExternalPythonKeyedProcessOperator<O> {
        private static final long serialVersionUID = 1L;

        static {
            BeamPorts.close(); // as the task is unpacked, and so before any of its operators opens
        }

        private transient StateFence fence;
        private transient WorkerWatch watch;

        Keyed(ExternalPythonKeyedProcessOperator<?> like, DataStreamPythonFunctionInfo function, TypeInformation<O> type) {
            super(like.getConfiguration(), function, (RowTypeInfo) like.getInputTypeInfo(), type);
        }

        @Override
        public <T> AbstractExternalDataStreamPythonFunctionOperator<T> copy(
                DataStreamPythonFunctionInfo function, TypeInformation<T> type) {
            return new Keyed<>(this, function, type);
        }

        @Override
        protected ProcessPythonEnvironmentManager createPythonEnvironmentManager() {
            return withoutCredentials(this, systemEnvEnabled);
        }

        @Override
        public void open() throws Exception {
            BeamPorts.requireClosed(getContainingTask().getJobConfiguration());
            super.open();
            Field handler = field(BeamPythonFunctionRunner.class, "stateRequestHandler");
            fence = new StateFence((StateRequestHandler) handler.get(pythonFunctionRunner));
            handler.set(pythonFunctionRunner, fence);
            watch = new WorkerWatch(this, pythonFunctionRunner);
        }

        /** Saved state that a function refuses would be refused again after each restart. */
        @Override
        protected void invokeFinishBundle() throws Exception {
            try {
                super.invokeFinishBundle();
            } catch (Exception e) {
                Refusal.check(ExceptionUtils.stringifyException(e));
                throw e;
            }
        }

        @Override
        public void close() throws Exception {
            if (fence != null) {
                fence.close();
            }
            closeRunner(pythonFunctionRunner, watch);
            pythonFunctionRunner = null;
            super.close();
        }
    }

    /** Once `close` has returned, no request is using the state backend, and none will. */
    private static final class StateFence implements StateRequestHandler {
        private final StateRequestHandler handler;
        private boolean closed;

        StateFence(StateRequestHandler handler) {
            this.handler = handler;
        }

        @Override
        public synchronized CompletionStage<BeamFnApi.StateResponse.Builder> handle(BeamFnApi.StateRequest request)
                throws Exception {
            if (closed) {
                throw new IllegalStateException("the task has been cancelled");
            }
            return handler.handle(request);
        }

        @Override
        public Iterable<BeamFnApi.ProcessBundleRequest.CacheToken> getCacheTokens() {
            return handler.getCacheTokens();
        }

        synchronized void close() {
            closed = true;
        }
    }

    /**
     * Fails the task when its worker hangs up. Beam fails only the bundles that await a reply. It
     * goes on waiting for the output of one that has had its reply, and for room to send input.
     */
    private static final class WorkerWatch {
        private volatile boolean closing;

        WorkerWatch(AbstractExternalPythonFunctionOperator<?> operator, PythonFunctionRunner runner)
                throws ReflectiveOperationException {
            Environment task = operator.getContainingTask().getEnvironment();
            var stage = (StageBundleFactory) field(BeamPythonFunctionRunner.class, "stageBundleFactory").get(runner);
            var flusher = (ExecutorService)
                    field(AbstractExternalPythonFunctionOperator.class, "flushThreadPool").get(operator);
            ((FnApiControlClient) stage.getInstructionRequestHandler()).onClose(connection -> {
                if (!closing) {
                    task.failExternally(new IllegalStateException("the Python worker died, perhaps for want of memory"));
                }
                flusher.shutdownNow(); // while it waits for room, it holds a lock that closing needs
            });
        }
    }

    private static void closeRunner(PythonFunctionRunner runner, WorkerWatch watch) throws Exception {
        if (watch != null) {
            watch.closing = true;
        }
        if (runner == null) {
            return;
        }
        try {
            runner.close();
        } catch (IllegalStateException e) {
            // The worker is gone by now. A second call skips Beam, and does the rest.
            LoggerFactory.getLogger(PythonOperators.class).info("A bundle ended while its worker closed", e);
            runner.close();
        }
    }

    /** The worker inherits these variables from the JVM all the same. */
    private static ProcessPythonEnvironmentManager withoutCredentials(
            AbstractExternalDataStreamPythonFunctionOperator<?> operator, boolean inherit) {
        Environment task = operator.getContainingTask().getEnvironment();
        PythonDependencyInfo dependencies = PythonDependencyInfo.create(
                operator.getConfiguration(), operator.getRuntimeContext().getDistributedCache());
        Map<String, String> variables = new HashMap<>(inherit ? System.getenv() : Map.of());
        variables.keySet().removeIf(name -> name.startsWith("HUSHSKETCH_") || name.startsWith("AWS_"));
        return new ProcessPythonEnvironmentManager(
                dependencies, task.getTaskManagerInfo().getTmpDirectories(), variables, task.getJobID());
    }

    private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
        Field field = owner.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
