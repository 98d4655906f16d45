"""The XML of the simulated camera."""

from xml.sax.saxutils import escape, quoteattr

from .camera_habits import VENDOR_NAMESPACES
from .envelopes import NS, SOAP12, local_name
from .onvif import CONCRETE_SET, ITEM_FILTER, MOTION, NAMESPACES

PREFIXES = NAMESPACES | VENDOR_NAMESPACES | {prefix: NS[prefix] for prefix in ("wsa", "wsnt", "wstop")}
SERVICES = {"tds": "device_service", "trt": "media", "tev": "events", "tptz": "ptz", "timg": "imaging"}
MEDIA_CAPABILITIES = (
    '<trt:Capabilities SnapshotUri="true"><trt:ProfileCapabilities/><trt:StreamingCapabilities/>'
    "</trt:Capabilities>"
)
RESOLUTION = "<tt:Resolution><tt:Width>1280</tt:Width><tt:Height>720</tt:Height></tt:Resolution>"


def elements(prefix, **values):
    return "".join(f"<{prefix}:{name}>{value}</{prefix}:{name}>" for name, value in values.items())


def envelope(body):
    declared = "".join(f' xmlns:{name}="{uri}"' for name, uri in PREFIXES.items())
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<env:Envelope xmlns:env="{SOAP12}"{declared}><env:Body>{body}</env:Body></env:Envelope>'
    )


def fault(subcode, reason, detail=""):
    code = elements("env", Value="env:Sender", Subcode=elements("env", Value=f"ter:{subcode}"))
    text = f'<env:Text xml:lang="en">{reason}</env:Text>'
    detail = detail and elements("env", Detail=detail)
    return elements("env", Fault=elements("env", Code=code, Reason=text) + detail)


def message(topic, source, key, data, operation="Changed", time="2030-01-01T00:00:00Z"):
    """A NotificationMessage. `source`, `key` and `data` map the names of items to their values."""

    def part(name, items):
        listed = (f'<tt:SimpleItem Name="{each}" Value={quoteattr(str(items[each]))}/>' for each in items)
        return f"<tt:{name}>{''.join(listed)}</tt:{name}>" if items else ""

    operation = f' PropertyOperation="{operation}"' if operation else ""
    content = part("Source", source) + part("Key", key) + part("Data", data)
    return (
        f'<wsnt:NotificationMessage><wsnt:Topic Dialect="{CONCRETE_SET}">{escape(topic)}</wsnt:Topic>'
        f'<wsnt:Message><tt:Message UtcTime="{time}"{operation}>{content}</tt:Message></wsnt:Message>'
        "</wsnt:NotificationMessage>"
    )


def event(topic, source, operation, on, time="2030-01-01T00:00:00Z"):
    data = {"IsMotion" if topic == MOTION else "LogicalState": str(on).lower()}
    return message(topic, {"Token": source, "Rule": "Garden"}, {}, data, operation, time)


def subscription_id(number):
    parameter = f'<c:SubscriptionId xmlns:c="urn:test:camera">{number}</c:SubscriptionId>'
    return elements("wsa", ReferenceParameters=parameter)


def date_and_time(now):
    time = elements("tt", Hour=now.hour, Minute=now.minute, Second=now.second)
    date = elements("tt", Year=now.year, Month=now.month, Day=now.day)
    utc = elements("tt", Time=time, Date=date)
    content = elements("tt", DateTimeType="Manual", DaylightSavings="false", UTCDateTime=utc)
    return elements("tds", GetSystemDateAndTimeResponse=elements("tds", SystemDateAndTime=content))


def services(base, request):
    def entry(prefix, path):
        parts = {"Namespace": NAMESPACES[prefix], "XAddr": f"{base}/onvif/{path}"}
        if prefix == "trt" and request.findtext("{*}IncludeCapability") == "true":
            parts["Capabilities"] = MEDIA_CAPABILITIES
        return elements("tds", Service=elements("tds", **parts, Version=elements("tt", Major=2, Minor=60)))

    return elements("tds", GetServicesResponse="".join(entry(*each) for each in SERVICES.items()))


def capabilities(base):
    events = elements(
        "tt",
        XAddr=f"{base}/onvif/events",
        WSSubscriptionPolicySupport="false",
        WSPullPointSupport="false",  # as some say whose pull points work
        WSPausableSubscriptionManagerInterfaceSupport="false",
    )
    media = elements("tt", XAddr=f"{base}/onvif/media", StreamingCapabilities="")
    content = elements("tds", Capabilities=elements("tt", Events=events, Media=media))
    return elements("tds", GetCapabilitiesResponse=content)


def media_uri(request, uri):
    """For the profile "main" only, and for a stream with a protocol."""
    name = local_name(request)
    protocol = request.findtext("{*}StreamSetup/{*}Transport/{*}Protocol")
    if request.findtext("{*}ProfileToken") != "main" or (name == "GetStreamUri" and not protocol):
        return fault("NoProfile", "No such profile")
    content = elements(
        "tt", Uri=escape(uri), InvalidAfterConnect="false", InvalidAfterReboot="false", Timeout="PT0S"
    )
    return f"<trt:{name}Response>{elements('trt', MediaUri=content)}</trt:{name}Response>"


def described(path, item):
    description = (
        '<tt:MessageDescription IsProperty="true"><tt:Data>'
        f'<tt:SimpleItemDescription Name="{item}" Type="tt:boolean"/></tt:Data></tt:MessageDescription>'
    )
    root, middle, leaf = path.split("/")
    return f'<{root}><{middle}><{leaf} wstop:topic="true">{description}</{leaf}></{middle}></{root}>'


FIXED = {
    "GetDeviceInformation": elements(
        "tds",
        GetDeviceInformationResponse=elements(
            "tds", Manufacturer="Simulated", Model="One", FirmwareVersion=1, SerialNumber=1, HardwareId=1
        ),
    ),
    "GetNetworkInterfaces": "<tds:GetNetworkInterfacesResponse/>",
    "GetServiceCapabilities": elements("trt", GetServiceCapabilitiesResponse=MEDIA_CAPABILITIES),
    "GetScopes": "<tds:GetScopesResponse/>",
    "GetNetworkProtocols": "<tds:GetNetworkProtocolsResponse/>",
    "GetAudioSources": "<trt:GetAudioSourcesResponse/>",
    "GetAudioEncoderConfigurations": "<trt:GetAudioEncoderConfigurationsResponse/>",
    "GetVideoEncoderConfiguration": "<trt:GetVideoEncoderConfigurationResponse/>",
    "ContinuousMove": "<tptz:ContinuousMoveResponse/>",
    "SetImagingSettings": "<timg:SetImagingSettingsResponse/>",
    "GetProfiles": (
        '<trt:GetProfilesResponse><trt:Profiles token="main"><tt:Name>Main</tt:Name>'
        '<tt:VideoSourceConfiguration token="source">'
        + elements("tt", Name="Source", UseCount=1, SourceToken="1")
        + '<tt:Bounds x="0" y="0" width="1280" height="720"/></tt:VideoSourceConfiguration>'
        '<tt:VideoEncoderConfiguration token="encoder">'
        + elements("tt", Name="Encoder", UseCount=1, Encoding="H264")
        + RESOLUTION
        + "<tt:Quality>5</tt:Quality></tt:VideoEncoderConfiguration></trt:Profiles></trt:GetProfilesResponse>"
    ),
    "GetVideoSources": (
        '<trt:GetVideoSourcesResponse><trt:VideoSources token="1"><tt:Framerate>25</tt:Framerate>'
        f"{RESOLUTION}</trt:VideoSources></trt:GetVideoSourcesResponse>"
    ),
    "GetEventProperties": elements(
        "tev",
        GetEventPropertiesResponse=elements("tev", TopicNamespaceLocation="urn:test:topics")
        + elements("wsnt", FixedTopicSet="true")
        + elements("wstop", TopicSet=described(MOTION, "IsMotion"))
        + elements("wsnt", TopicExpressionDialect=CONCRETE_SET)
        + elements("tev", MessageContentFilterDialect=ITEM_FILTER, MessageContentSchemaLocation="urn:test:x"),
    ),
}
