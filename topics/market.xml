<?xml version="1.0" encoding="UTF-8"?>
<!-- A stock market. Nothing here is final or typed: any payload will do, and publishing on a new
     topic, such as m:Quotes/NEWCO, brings it into being. -->
<TopicNamespace xmlns="http://docs.oasis-open.org/wsn/t-1" xmlns:m="urn:example:market"
                name="Market" targetNamespace="urn:example:market">
  <Topic name="Quotes">
    <documentation>Prices, with a child topic for each symbol.</documentation>
    <Topic name="ACME"/>
    <Topic name="GLOBEX"/>
    <Topic name="INITECH"/>
  </Topic>
  <Topic name="Orders">
    <documentation>Orders to buy or sell.</documentation>
  </Topic>
  <Topic name="Trades">
    <documentation>Orders that were filled.</documentation>
  </Topic>
</TopicNamespace>
