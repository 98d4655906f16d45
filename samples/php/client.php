#!/usr/bin/env php
<?php
// Makes a pull point, subscribes it to quotes over 100, publishes two and prints the one that passes.
// PHP cannot declare a prefix that is used only in text, so the broker's own "m" applies.
// It needs PHP's soap and simplexml extensions, and nothing but the broker's WSDL.

declare(strict_types=1);

const DIALECTS = 'http://docs.oasis-open.org/wsn/t-1/TopicExpression';

function publish(SoapClient $broker, string $symbol, int $price): void
{
    $broker->Notify(['NotificationMessage' => [[
        'Topic' => ['_' => "m:Quotes/$symbol", 'Dialect' => DIALECTS . '/Concrete'],
        'Message' => ['any' => "<Quote xmlns='urn:example:market'><symbol>$symbol</symbol><price>$price</price></Quote>"],
    ]]]);
}

// Without SOAP_WAIT_ONE_WAY_CALLS, PHP reports success for a Notify that the broker refused.
$broker = new SoapClient((getenv('WSND_URL') ?: 'http://127.0.0.1:8420') . '/wsn?wsdl', [
    'features' => SOAP_WAIT_ONE_WAY_CALLS | SOAP_SINGLE_ELEMENT_ARRAYS,
    'cache_wsdl' => WSDL_CACHE_MEMORY,
]);

$point = $broker->CreatePullPoint([])->PullPoint->Address;
$at_point = ['location' => $point];
try {
    $broker->Subscribe([
        'ConsumerReference' => ['Address' => $point],
        'Filter' => [
            'TopicExpression' => [['_' => 'm:Quotes/*', 'Dialect' => DIALECTS . '/Full']],
            'MessageContent' => [['_' => 'm:price > 100', 'Dialect' => 'http://www.w3.org/TR/1999/REC-xpath-19991116']],
        ],
    ]);
    publish($broker, 'GLOBEX', 99);
    publish($broker, 'ACME', 126);

    $wait = ['any' => '<Wait xmlns="urn:wsnd:qos:1">PT10S</Wait>'];
    foreach ($broker->__soapCall('GetMessages', [$wait], $at_point)->NotificationMessage ?? [] as $message) {
        echo $message->Topic->_, ' ', simplexml_load_string($message->Message->any)->price, "\n";
    }
} finally {
    $broker->__soapCall('DestroyPullPoint', [[]], $at_point); // which ends the subscription too
}
