import org.omg.CORBA.ORB;
import org.omg.PortableServer.POAHelper;

/** Runs both samples against the broker at HOST:PORT. */
public class Main {
    public static void main(String[] arguments) throws Exception {
        ORB orb = ORB.init(new String[0], null);
        try {
            POAHelper.narrow(orb.resolve_initial_references("RootPOA")).the_POAManager().activate();
            Ticker.run(orb, "corbaloc::" + arguments[0] + "/Quotes");
            Orders.run(orb, "corbaloc::" + arguments[0] + "/Orders");
        } finally {
            orb.shutdown(true);
        }
    }
}
