"""Several daemons on one PostgreSQL."""

from urllib.parse import urlsplit

from .tools import wait_until

PUBLIC_URL = "http://broker.example"  # never contacted: a test picks the node, and uses path()


def path(address):
    """A resource's address as any node takes it."""
    return urlsplit(address).path


class Cluster:
    """`nodes` are started together, and share the slots evenly when this returns."""

    def __init__(self, new_daemon, database, url=None, size=3, **options):
        self.database = database
        arguments = ("--store", url or database.url, "--public-url", PUBLIC_URL)
        self.nodes = [new_daemon(*arguments, start=False, **options).spawn() for _ in range(size)]
        for node in self.nodes:
            node.wait_for_log("listening on")
        self.settle()

    def slots(self):
        """How many slots each node with a lease owns, by its port."""
        rows = self.database.sql(
            "SELECT split_part(encode(name, 'escape'), ':', 2), count(*) FROM wsnd.nodes"
            " JOIN wsnd.slots USING (epoch) WHERE NOT ended AND expires > now()"
            " AND pid IN (SELECT pid FROM pg_stat_activity) GROUP BY 1"
        )
        return {int(port): int(count) for port, count in (row.split("|") for row in rows.splitlines())}

    def settle(self, nodes=None):
        """Until `nodes`, by default all, have all slots in even shares, and are healthy."""
        nodes = nodes or self.nodes

        def even():
            slots = self.slots()
            shares = [slots.get(node.port.number, 0) for node in nodes]
            return sum(shares) == 256 and max(shares) - min(shares) <= 1

        wait_until(even, lambda: f"even shares; they are {self.slots()}")
        wait_until(lambda: all(node.get("/healthz").status == 200 for node in nodes), "healthy nodes")

    def owner(self, address):
        """The node that runs the subscription or pull point at `address`."""
        port = self.database.sql(
            "SELECT split_part(encode(name, 'escape'), ':', 2) FROM wsnd.nodes JOIN wsnd.slots USING (epoch)"
            " WHERE slot = (SELECT (convert_from(data, 'UTF8')::json ->> 'queue')::bigint % 256"
            f" FROM wsnd.catalog WHERE kind <> 'handler_receipts' AND key = '{address.rpartition('/')[2]}')"
        )
        return next(node for node in self.nodes if node.port.number == int(port))

    def others(self, node):
        return [each for each in self.nodes if each is not node]
