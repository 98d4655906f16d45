import java.rmi.Remote;
import java.rmi.RemoteException;

public interface Orders extends Remote {
    void place(Order order, long sequence) throws RemoteException;
}
