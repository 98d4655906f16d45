"""Certificates, revocation lists and WS-Security signatures, made and checked without xmlsec1."""

import base64
import datetime
import functools
import hashlib
import uuid

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
from lxml import etree

from .client import Client

WSS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-"
WSSE, WSU = f"{WSS}wssecurity-secext-1.0.xsd", f"{WSS}wssecurity-utility-1.0.xsd"
X509_PROFILE = f"{WSS}x509-token-profile-1.0"
DSIG = "http://www.w3.org/2000/09/xmldsig#"
MORE = "http://www.w3.org/2001/04/xmldsig-more#"
EXCLUSIVE = "http://www.w3.org/2001/10/xml-exc-c14n#"
THUMBPRINT = "http://docs.oasis-open.org/wss/oasis-wss-soap-message-security-1.1#ThumbprintSHA1"
NAMES = {"wsse": WSSE, "wsu": WSU, "ds": DSIG}
DECLARED = "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in NAMES.items())
ID = f"{{{WSU}}}Id"
DIGESTS = {"sha1": f"{DSIG}sha1", "sha256": "http://www.w3.org/2001/04/xmlenc#sha256"}
PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER
DAY = 86400


def from_now(seconds):
    return datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)


def encode(data):
    return base64.b64encode(data).decode()


@functools.cache
def rsa_key():
    return rsa.generate_private_key(65537, 2048)


class Holder:
    """A key and its certificate. `path` is a file with both, and `public` one with the certificate alone."""

    def __init__(self, folder, subject, issuer=None, key=None, lasts=DAY, authority=False, extensions=()):
        self.folder = folder
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(subject, {"E": x509.NameOID.EMAIL_ADDRESS})
        issuer = issuer or self
        builder = x509.CertificateBuilder(
            issuer.name,
            self.name,
            self.key.public_key(),
            x509.random_serial_number(),
            from_now(-2 * DAY).replace(tzinfo=None),
            from_now(lasts).replace(tzinfo=None),
        )
        builder = builder.add_extension(x509.BasicConstraints(authority, None), critical=True)
        self.identifier = x509.SubjectKeyIdentifier.from_public_key(self.key.public_key())
        for extension in self.identifier, *extensions:
            builder = builder.add_extension(extension, critical=False)
        self.certificate = builder.sign(issuer.key, hashes.SHA256())
        self.public = folder / f"{uuid.uuid4().hex}.crt"
        self.public.write_bytes(self.certificate.public_bytes(PEM))
        secret = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        self.path = self.public.with_suffix(".pem")
        self.path.write_bytes(self.public.read_bytes() + secret)

    def issue(self, subject, **options):
        return Holder(self.folder, subject, self, **options)

    def revocation_list(self, *holders, lasts=DAY, encoding=PEM):
        past = from_now(-2 * DAY).replace(tzinfo=None)
        revoked = [
            x509.RevokedCertificateBuilder(each.certificate.serial_number, past).build() for each in holders
        ]
        until = from_now(lasts).replace(tzinfo=None)
        builder = x509.CertificateRevocationListBuilder(self.name, past, until, [], revoked)
        return builder.sign(self.key, hashes.SHA256()).public_bytes(encoding)

    def sign_bytes(self, data, digest):
        """The SignatureValue. ECDSA's is its two numbers, side by side."""
        algorithm = getattr(hashes, digest.upper())()
        if isinstance(self.key, rsa.RSAPrivateKey):
            return self.key.sign(data, padding.PKCS1v15(), algorithm)
        numbers = utils.decode_dss_signature(self.key.sign(data, ec.ECDSA(algorithm)))
        return b"".join(each.to_bytes(32, "big") for each in numbers)

    def method(self, digest):
        kind = "rsa" if isinstance(self.key, rsa.RSAPrivateKey) else "ecdsa"
        return f"{DSIG}rsa-sha1" if (kind, digest) == ("rsa", "sha1") else f"{MORE}{kind}-{digest}"


def new_authority(folder, subject="CN=Authority,O=Example"):
    return Holder(folder, subject, authority=True)


def timestamp(created=0, expires=300):
    """The times are seconds from now."""
    times = {"Created": from_now(created).isoformat(), "Expires": from_now(expires).isoformat()}
    content = "".join(f"<wsu:{name}>{time}</wsu:{name}>" for name, time in times.items())
    return f"<wsu:Timestamp>{content}</wsu:Timestamp>"


def security(content, attributes='s:mustUnderstand="1"'):
    return f"<wsse:Security{DECLARED} {attributes}>{content}</wsse:Security>"


def canonical(element, prefixes=()):
    alone = etree.fromstring(etree.tostring(element, with_tail=False), etree.XMLParser(huge_tree=True))
    return etree.tostring(
        alone, method="c14n", exclusive=True, with_comments=False, inclusive_ns_prefixes=list(prefixes)
    )


def _key_reference(holder, way):
    """The tokens for the Security header, and the content of the SecurityTokenReference."""
    certificate = holder.certificate
    if way == "token":
        token = (
            f'<wsse:BinarySecurityToken ValueType="{X509_PROFILE}#X509v3" wsu:Id="token">'
            f"{encode(certificate.public_bytes(DER))}</wsse:BinarySecurityToken>"
        )
        return token, '<wsse:Reference URI="#token"/>'
    if way == "serial":
        return "", (
            f"<ds:X509Data><ds:X509IssuerSerial><ds:X509IssuerName>{certificate.issuer.rfc4514_string()}"
            f"</ds:X509IssuerName><ds:X509SerialNumber>{certificate.serial_number}</ds:X509SerialNumber>"
            "</ds:X509IssuerSerial></ds:X509Data>"
        )
    kind, value = {
        "identifier": (f"{X509_PROFILE}#X509SubjectKeyIdentifier", holder.identifier.digest),
        "thumbprint": (THUMBPRINT, certificate.fingerprint(hashes.SHA1())),
    }[way]
    return "", f'<wsse:KeyIdentifier ValueType="{kind}">{encode(value)}</wsse:KeyIdentifier>'


def _reference(element, prefixes, digest):
    element.set(ID, f"id-{uuid.uuid4().hex}")
    listed = (
        f'<InclusiveNamespaces xmlns="{EXCLUSIVE}" PrefixList="{" ".join(prefixes)}"/>' if prefixes else ""
    )
    value = encode(hashlib.new(digest, canonical(element, prefixes)).digest())
    return (
        f'<ds:Reference URI="#{element.get(ID)}"><ds:Transforms>'
        f'<ds:Transform Algorithm="{EXCLUSIVE}">{listed}'
        f'</ds:Transform></ds:Transforms><ds:DigestMethod Algorithm="{DIGESTS[digest]}"/>'
        f"<ds:DigestValue>{value}</ds:DigestValue></ds:Reference>"
    )


def sign(
    text,
    holder,
    *,
    parts=("Body", "Timestamp"),
    prefixes=("t", "m"),
    way="token",
    digest="sha256",
    tokens=None,
    edit=str,
):
    """The envelope with a signature over the elements of those local names.

    `tokens` replaces the Timestamp, and `edit` may change the text of SignedInfo before that is signed.
    """
    root = etree.fromstring(text, etree.XMLParser(huge_tree=True))
    soap = etree.QName(root).namespace
    if root.find("{*}Header") is None:
        root.insert(0, etree.Element(f"{{{soap}}}Header"))
    token, key_reference = _key_reference(holder, way)
    content = token + (timestamp() if tokens is None else tokens)
    header = etree.fromstring(security(content, f'xmlns:s="{soap}" s:mustUnderstand="1"'))
    root[0].insert(0, header)
    elements = [each for name in parts for each in root.iterfind(f".//{{*}}{name}")]
    references = "".join(_reference(each, prefixes, digest) for each in elements)
    info = edit(
        f'<ds:SignedInfo><ds:CanonicalizationMethod Algorithm="{EXCLUSIVE}"/>'
        f'<ds:SignatureMethod Algorithm="{holder.method(digest)}"/>{references}</ds:SignedInfo>'
    )
    signature = etree.fromstring(
        f"<ds:Signature{DECLARED}>{info}<ds:SignatureValue/><ds:KeyInfo><wsse:SecurityTokenReference>"
        f"{key_reference}</wsse:SecurityTokenReference></ds:KeyInfo></ds:Signature>"
    )
    header.append(signature)
    signature[1].text = encode(holder.sign_bytes(canonical(signature[0]), digest))
    return etree.tostring(root, encoding="unicode")


def signed_parts(document, holder):
    """Checks that `holder`, whose key is RSA, signed the envelope. Returns the names of what that covers."""
    root = document.xml
    (signature,) = root.xpath("*/wsse:Security/ds:Signature", namespaces=NAMES)
    value = base64.b64decode(signature[1].text)
    holder.key.public_key().verify(value, canonical(signature[0]), padding.PKCS1v15(), hashes.SHA256())
    names = set()
    for reference in signature[0].iterfind("ds:Reference", NAMES):
        (element,) = root.xpath("//*[@wsu:Id=$id]", namespaces=NAMES, id=reference.get("URI")[1:])
        prefixes = reference.xpath("string(.//@PrefixList)").split()
        digest = hashlib.sha256(canonical(element, prefixes)).digest()
        assert encode(digest) == reference.findtext("ds:DigestValue", namespaces=NAMES), element.tag
        names.add(etree.QName(element).localname)
    return names


class SigningClient(Client):
    """Signs each envelope that it posts, with the options of sign(). `sent` is the last."""

    def __init__(self, daemon, holder, **options):
        super().__init__(daemon.url, trust=daemon.trust)
        self.holder = holder
        self.options = options
        self.sent = None

    def client(self, soap, validate):
        """For the clients of the other generations."""
        self.soap, self.validate = soap, validate
        return self

    def post(self, body, to=None, headers=None):
        self.sent = sign(body, self.holder, **self.options)
        return super().post(self.sent, to, headers)
