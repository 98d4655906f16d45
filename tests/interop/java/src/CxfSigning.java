import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.logging.Level;
import java.util.logging.Logger;

import javax.security.auth.callback.CallbackHandler;

import org.apache.cxf.Bus;
import org.apache.cxf.BusFactory;
import org.apache.cxf.transport.http.HTTPConduitConfigurer;
import org.apache.cxf.transports.http.configuration.HTTPClientPolicy;
import org.apache.cxf.ws.security.wss4j.WSS4JInInterceptor;
import org.apache.cxf.ws.security.wss4j.WSS4JOutInterceptor;
import org.apache.cxf.wsn.client.Consumer;
import org.apache.cxf.wsn.client.NotificationBroker;
import org.apache.cxf.wsn.client.Subscription;
import org.apache.wss4j.common.crypto.Merlin;
import org.apache.wss4j.common.ext.WSPasswordCallback;

/**
 * CxfSigning BROKER PORT KEYS AUTHORITY: CXF's WS-Notification client and consumer, with WSS4J signing all that
 * they send and verifying all that they get. KEYS is PKCS #12 with the alias and password "client".
 */
public final class CxfSigning {
    private static final String ALIAS = "client";
    private static final String UTILITY =
        "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd";

    private CxfSigning() {
    }

    private static Merlin crypto(Path keys, Path authority) throws Exception {
        KeyStore trusted = KeyStore.getInstance("PKCS12");
        trusted.load(null, null);
        try (InputStream input = Files.newInputStream(authority)) {
            trusted.setCertificateEntry("authority", CertificateFactory.getInstance("X.509").generateCertificate(input));
        }
        Merlin crypto = new Merlin();
        crypto.setKeyStore(KeyStore.getInstance(keys.toFile(), ALIAS.toCharArray()));
        crypto.setTrustStore(trusted);
        return crypto;
    }

    /** Returns the interceptor that signs, with WSS4J's default algorithms and key reference. */
    private static WSS4JOutInterceptor secure(Bus bus, Merlin crypto) {
        CallbackHandler password = callbacks -> ((WSPasswordCallback) callbacks[0]).setPassword(ALIAS);
        WSS4JOutInterceptor signer = new WSS4JOutInterceptor(new HashMap<>(Map.of(
            "action", "Timestamp Signature", "user", ALIAS, "passwordCallbackRef", password,
            "signaturePropRefId", "crypto", "crypto", crypto,
            "signatureParts", "{}{http://schemas.xmlsoap.org/soap/envelope/}Body;{}{" + UTILITY + "}Timestamp")));
        WSS4JInInterceptor verifier = new WSS4JInInterceptor(new HashMap<>(Map.of(
            "action", "Timestamp Signature", "signatureVerificationPropRefId", "crypto", "crypto", crypto,
            "sigSubjectCertConstraints", "CN=broker.*")));
        bus.getOutInterceptors().add(signer);
        bus.getInInterceptors().add(verifier);
        bus.getInFaultInterceptors().add(verifier);
        bus.setProperty("force.urlconnection.http.conduit", true);
        HTTPClientPolicy unchunked = new HTTPClientPolicy();
        unchunked.setAllowChunking(false);
        bus.setExtension((name, address, conduit) -> conduit.setClient(unchunked), HTTPConduitConfigurer.class);
        return signer;
    }

    private static void run(String[] arguments) throws Exception {
        WSS4JOutInterceptor signer =
            secure(BusFactory.getDefaultBus(), crypto(Path.of(arguments[2]), Path.of(arguments[3])));
        BlockingQueue<String> heard = new LinkedBlockingQueue<>();
        Consumer consumer = new Consumer(holder -> heard.add(CxfClients.numberOf(holder.getMessage().getAny())),
            "http://127.0.0.1:" + arguments[1] + "/consumer");
        NotificationBroker broker = new NotificationBroker(arguments[0] + "/NotificationBroker");
        Subscription subscription = broker.subscribe(consumer, "news");

        signer.setProperty("signatureAlgorithm", "http://www.w3.org/2001/04/xmldsig-more#rsa-sha256");
        signer.setProperty("signatureDigestAlgorithm", "http://www.w3.org/2001/04/xmlenc#sha256");
        int number = 0;
        for (String way : List.of("IssuerSerial", "DirectReference", "SKIKeyIdentifier", "Thumbprint",
                "X509KeyIdentifier")) {
            signer.setProperty("signatureKeyIdentifier", way);
            broker.notify("news", CxfClients.event(++number, "5mg"));
            CxfClients.report(way, heard.poll(60, TimeUnit.SECONDS));
        }
        CxfClients.reportFault("bad xpath", () -> broker.subscribe(consumer, "news", "a["));
        subscription.unsubscribe();
    }

    public static void main(String[] arguments) {
        Logger.getLogger("").setLevel(Level.WARNING);
        try {
            run(arguments);
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
