"""The Notification Service's operations, on the ORB of giop.py."""

from collections import namedtuple

from .giop import Any, Reference, Servant

PROPERTIES = [("string", "any")]
TYPES = [("string", "string")]
EVENT = ("string", "string", "string", PROPERTIES, PROPERTIES, "any")
CONSTRAINT = (TYPES, "string")
FORMS = ("any", "structured", "sequence")
PUSHES = {"any": "push", "structured": "push_structured_event", "sequence": "push_structured_events"}
SHAPES = {"any": "any", "structured": EVENT, "sequence": [EVENT]}
SIGNATURES = {PUSHES[form]: SHAPES[form] for form in FORMS}
SIGNATURES |= dict.fromkeys(("offer_change", "subscription_change"), (TYPES, TYPES))
PROPERTY_TYPES = dict.fromkeys(("Timeout", "PacingInterval"), "ulonglong")
PROPERTY_TYPES |= dict.fromkeys(("RejectNewEvents", "StartTimeSupported", "StopTimeSupported"), "boolean")
PERSISTENT = {"EventReliability": 1, "ConnectionReliability": 1}
NULL = Any("null", None)

Event = namedtuple("Event", "domain type name header fields body")


def properties(**values):
    """Each value is an Any, or a number of the property's own type."""

    def typed(name, value):
        kind = PROPERTY_TYPES.get(name, "long" if name.startswith("Max") else "short")
        return value if isinstance(value, Any) else Any(kind, value)

    return [(name, typed(name, value)) for name, value in values.items()]


def event(number=0, /, *, kind=("Market", "Quote"), header=None, body=NULL, **fields):
    """Its name, and its field `n`, are the number. Other fields are Anys or strings."""
    fields = [(name, Any("string", each) if isinstance(each, str) else each) for name, each in fields.items()]
    return Event(*kind, str(number), properties(**header or {}), [("n", Any("long", number)), *fields], body)


def section(port, corba="", **channels):
    return f"[namespaces]\nt = urn:test\n[corba]\nlisten = {port.address}\n{corba}\n" + "".join(
        f"[channel {name}]\ntopic = {topic}\n" for name, topic in channels.items()
    )


def locate(port, name="NotificationService", **options):
    return Reference("127.0.0.1", port.number, name.encode(), **options)


def create_channel(factory, admin=None, **qos):
    operation = "create_typed_channel" if factory.key.startswith(b"Typed") else "create_channel"
    return factory.object(operation, (PROPERTIES, properties(**qos)), (PROPERTIES, properties(**admin or {})))


def set_qos(holder, **qos):
    holder("set_qos", (PROPERTIES, properties(**qos)))


def get_qos(holder):
    return {name: each.value for name, each in holder("get_qos", returns=PROPERTIES)}


def add_filter(channel, holder, *constraints):
    """Each constraint is a text, or (event types, text). With no `holder`, it is only made."""
    made = channel.object("_get_default_filter_factory").object("create_filter", ("string", "EXTENDED_TCL"))
    made(
        "add_constraints",
        ([CONSTRAINT], [([], each) if isinstance(each, str) else each for each in constraints]),
    )
    if holder:
        holder("add_filter", ("object", made))
    return made


def obtain(holder, form, mode, side):
    """A proxy "supplier" or "consumer", from an admin or from a channel's default one."""
    other = "consumer" if side == "supplier" else "supplier"
    admin = holder if "Admin:" in holder.type_id else holder.object(f"_get_default_{other}_admin")
    return admin.object(f"obtain_notification_{mode}_{side}", ("ulong", FORMS.index(form)))


def connect(holder, form, mode, peer_side, peer=None):
    proxy = obtain(holder, form, mode, "supplier" if peer_side == "consumer" else "consumer")
    proxy(f"connect_{form}_{mode}_{peer_side}", ("object", peer))
    return proxy


class Supplier:
    def __init__(self, holder, form="structured", peer=None):
        self.form, self.proxy = form, connect(holder, form, "push", "supplier", peer)

    def push(self, *events):
        """A number stands for event(number)."""
        events = [event(each) if isinstance(each, int) else each for each in events]
        for argument in [events] if self.form == "sequence" else events:
            self.proxy(PUSHES[self.form], (SHAPES[self.form], argument))


class Puller:
    def __init__(self, holder):
        self.proxy = connect(holder, "sequence", "pull", "consumer")

    def events(self):
        """All that wait."""
        events, _ = self.proxy("try_pull_structured_events", ("long", 1000), returns=([EVENT], "boolean"))
        return [Event(*each) for each in events]

    def numbers(self):
        return [int(dict(each.fields)["n"].value) for each in self.events()]


class PushConsumer(Servant):
    def __init__(self, holder=None, form="structured", **options):
        super().__init__(dict(SIGNATURES), **options)
        self.form = form
        self.proxy = holder and connect(holder, form, "push", "consumer", self.reference)

    def received(self, count=1):
        """The arguments of its pushes, once there have been so many."""
        return self.wait_for(PUSHES[self.form], count)

    def numbers(self, count):
        return [int(dict(Event(*each).fields)["n"].value) for each in self.received(count)]
