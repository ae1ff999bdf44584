package hushsketch;

import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandles;
import java.security.ProtectionDomain;
import java.util.Arrays;
import org.apache.beam.sdk.fn.server.FnService;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassReader;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassVisitor;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassWriter;
import org.apache.flink.shaded.asm9.org.objectweb.asm.MethodVisitor;
import org.apache.flink.shaded.asm9.org.objectweb.asm.Opcodes;
import org.slf4j.LoggerFactory;

/**
 * Beam picks a loopback address for the ports that carry raw records to Python, then binds only
 * its port number, on every interface, and has no setting for it. This makes it bind the address:
 * forPort(address.getPort()) becomes forAddress(address).
 *
 * <p>The class must be changed before it is loaded. A job does that for itself, which is in time
 * unless other Python functions have started Beam. As a Java agent, it always is.
 */
public final class BeamPorts {
    private static final String FACTORY =
            "org/apache/beam/sdk/fn/server/ServerFactory$InetSocketAddressServerFactory";
    private static final String PROOF = "bindsLoopback"; // a field that only the changed class has
    private static final ConfigOption<Boolean> FIREWALLED =
            ConfigOptions.key("hushsketch.firewalled").booleanType().defaultValue(false);

    private BeamPorts() {}

    public static void premain(String arguments, Instrumentation instrumentation) {
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(
                    ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] code) {
                return FACTORY.equals(name) ? bindingLoopback(code) : null;
            }
        });
    }

    public static void requireClosed(Configuration job) throws ClassNotFoundException {
        if (job.get(FIREWALLED)) {
            return;
        }
        Class<?> factory = Class.forName(FACTORY.replace('/', '.'), false, FnService.class.getClassLoader());
        if (Arrays.stream(factory.getDeclaredFields()).noneMatch(field -> field.getName().equals(PROOF))) {
            throw Refusal.lasting("Beam's ports carry raw records, and would be open to the network, since other "
                    + "Python functions loaded Beam first; start the TaskManagers with -javaagent and the hushsketch-core "
                    + "jar from `hushsketch prepare java`, or if a firewall closes their ports, say so with "
                    + "`flink: {options: {hushsketch.firewalled: true}}`");
        }
    }

    public static void close() {
        try (InputStream code = FnService.class.getResourceAsStream("/" + FACTORY + ".class")) {
            MethodHandles.privateLookupIn(FnService.class, MethodHandles.lookup())
                    .defineClass(bindingLoopback(code.readAllBytes()));
        } catch (LinkageError | IOException | IllegalAccessException e) {
            LoggerFactory.getLogger(BeamPorts.class).debug("Beam's class stays as it is", e);
        }
    }

    private static byte[] bindingLoopback(byte[] code) {
        ClassWriter writer = new ClassWriter(0);
        new ClassReader(code).accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String method, String type, String generic, String[] thrown) {
                MethodVisitor next = super.visitMethod(access, method, type, generic, thrown);
                return method.equals("createServer") ? new BindAddress(next, writer) : next;
            }
        }, 0);
        return writer.toByteArray();
    }

    private static final class BindAddress extends MethodVisitor {
        private final ClassWriter owningClass;

        BindAddress(MethodVisitor next, ClassWriter owningClass) {
            super(Opcodes.ASM9, next);
            this.owningClass = owningClass;
        }

        @Override
        public void visitMethodInsn(int opcode, String owner, String name, String type, boolean onInterface) {
            if (name.equals("forPort")) {
                String byAddress = type.replace("(I)", "(Ljava/net/SocketAddress;)");
                super.visitMethodInsn(opcode, owner, "forAddress", byAddress, onInterface);
                owningClass.visitField(Opcodes.ACC_STATIC, PROOF, "Z", null, null).visitEnd();
            } else if (!name.equals("getPort")) {
                super.visitMethodInsn(opcode, owner, name, type, onInterface);
            }
        }
    }
}
