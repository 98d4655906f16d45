import java.util.logging.Level;
import java.util.logging.Logger;

import org.apache.cxf.wsn.services.Service;

/**
 * Runs Apache CXF's WS-Notification broker, unchanged, at http://127.0.0.1:PORT/wsn, and prints "ready".
 *
 * Its embedded ActiveMQ keeps messages in memory, as it does by default, and opens no socket of its own.
 */
public final class CxfBroker {
    private CxfBroker() {
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length != 1 || !arguments[0].matches("[0-9]{1,5}")) {
            System.err.println("usage: CxfBroker PORT");
            System.exit(2);
        }
        Logger.getLogger("").setLevel(Level.WARNING);
        new Service(new String[] {
            "-rootUrl", "http://127.0.0.1:" + arguments[0] + "/wsn",
            "-brokerUrl", "vm://wsn?broker.persistent=false&broker.useJmx=false",
            "-jmxEnable", "false"}).start();
        System.out.println("ready");
    }
}
