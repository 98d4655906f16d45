import java.rmi.Remote;
import java.rmi.RemoteException;

public interface Listener extends Remote {
    void push_structured_event(CosNotification.StructuredEvent event) throws RemoteException;
}
