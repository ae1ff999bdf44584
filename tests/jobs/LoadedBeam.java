import hushsketch.BeamPorts;
import org.apache.beam.sdk.fn.server.ServerFactory;
import org.apache.flink.configuration.Configuration;

/** Prints what a job meets where Beam was loaded before it. No port is opened. */
public class LoadedBeam {
    public static void main(String[] arguments) throws Exception {
        ServerFactory.createDefault();
        BeamPorts.close();
        Configuration job = new Configuration();
        try {
            BeamPorts.requireClosed(job);
        } catch (RuntimeException e) {
            System.out.println(e.getCause().getMessage());
        }
        job.setString("hushsketch.firewalled", "True");
        BeamPorts.requireClosed(job);
    }
}
