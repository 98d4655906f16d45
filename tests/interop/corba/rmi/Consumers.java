import java.io.File;
import java.rmi.Remote;
import javax.rmi.CORBA.Stub;
import javax.rmi.PortableRemoteObject;
import org.omg.CORBA.ORB;

/** Two plain RMI objects. It prints their references, and then their calls, which fail while there is no file GATE. */
public class Consumers {
    static File gate;

    static void print(String line) {
        if (!gate.exists())
            throw new org.omg.CORBA.TRANSIENT();
        System.out.println(line);
    }

    public static class Processor implements Orders {
        public void place(Order order, long sequence) {
            print(sequence + " " + order);
        }
    }

    public static class Printer implements Listener {
        public void push_structured_event(CosNotification.StructuredEvent event) {
            Object content = event.filterable_data.length > 0
                ? event.filterable_data[0].name : event.remainder_of_body.extract_Value();
            print(event.header.fixed_header.event_type.type_name + " " + content);
        }
    }

    public static void main(String[] arguments) throws Exception {
        ORB orb = ORB.init(new String[0], null);
        gate = new File(arguments[0]);
        for (Remote object : new Remote[] {new Processor(), new Printer()}) {
            PortableRemoteObject.exportObject(object);
            Stub stub = (Stub) PortableRemoteObject.toStub(object);
            stub.connect(orb);
            System.out.println(orb.object_to_string(stub));
        }
        System.err.println("started");
        orb.run();
    }
}
