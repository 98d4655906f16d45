<?xml version="1.0" encoding="UTF-8"?>
<!-- The sensors of a building. This namespace is final, so it has these two roots and no others. -->
<TopicNamespace xmlns="http://docs.oasis-open.org/wsn/t-1" xmlns:s="urn:example:sensors"
                xmlns:qos="urn:wsnd:qos:1"
                name="Sensors" targetNamespace="urn:example:sensors" final="true">
  <Topic name="Readings">
    <documentation>Not final: other kinds of reading may appear below it.</documentation>
    <Topic name="Temperature" messageTypes="s:Reading" final="true">
      <documentation>In degrees Celsius.</documentation>
      <MessagePattern Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116">s:value >= -273.15</MessagePattern>
    </Topic>
    <Topic name="Humidity" messageTypes="s:Reading" final="true">
      <documentation>In percent.</documentation>
      <MessagePattern Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116">s:value >= 0 and s:value &lt;= 100</MessagePattern>
    </Topic>
  </Topic>
  <Topic name="Alarms" messageTypes="s:Alarm s:AllClear" final="true">
    <Topic name="Fire" messageTypes="s:Alarm s:AllClear" final="true"/>
    <Topic name="Flood" messageTypes="s:Alarm s:AllClear" final="true"/>
    <!-- Alarms, and the topics below it, overtake readings for a subscriber that asks for PriorityOrder. -->
    <qos:Delivery>
      <qos:Priority>100</qos:Priority>
    </qos:Delivery>
  </Topic>
</TopicNamespace>
