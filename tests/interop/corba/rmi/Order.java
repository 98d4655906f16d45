import java.io.Serializable;
import java.util.*;

/** It has what no TypeCode describes: classes that write themselves, a cycle, and enough text for fragments. */
public class Order implements Serializable {
    private static final long serialVersionUID = 1;

    final Map<String, Object> items = new TreeMap<>();
    final Date placed = new Date(1700000000000L);
    final Order self = this;
    final String note = String.join("", Collections.nCopies(2000, "\u65e5\u672c"));

    @Override
    public String toString() {
        return items + " " + placed.getTime() + " " + (self == this) + " " + note.equals(new Order().note);
    }
}
