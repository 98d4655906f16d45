<?php
// client.php WSDL CONSUMER: tells the story of test_toolkits.py with PHP's SoapClient.

const CONCRETE = 'http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete';
const XPATH = 'http://www.w3.org/TR/1999/REC-xpath-19991116';
const TOPIC = ['_' => 'news', 'Dialect' => CONCRETE];

[, $wsdl, $consumer] = $argv;
$client = new SoapClient($wsdl, [
    'cache_wsdl' => WSDL_CACHE_NONE,
    'features' => SOAP_SINGLE_ELEMENT_ARRAYS | SOAP_WAIT_ONE_WAY_CALLS,
]);

function at(string $address, string $operation, array $request = []): ?object
{
    return $GLOBALS['client']->__soapCall($operation, [$request], ['location' => $address]);
}

function subscribe(string $address): string
{
    return $GLOBALS['client']->Subscribe([
        'ConsumerReference' => ['Address' => $address],
        'Filter' => ['TopicExpression' => [TOPIC], 'MessageContent' => [['_' => '@n > 1', 'Dialect' => XPATH]]],
    ])->SubscriptionReference->Address;
}

function publish(int $number): void
{
    $message = ['Topic' => TOPIC, 'Message' => ['any' => "<Event xmlns='urn:test' n='$number'/>"]];
    $GLOBALS['client']->Notify(['NotificationMessage' => [$message]]);
}

function report_pull(string $name, string $point): void
{
    $messages = at($point, 'GetMessages')->NotificationMessage ?? [];
    $numbers = array_map(fn ($each) => simplexml_load_string($each->Message->any)['n'], $messages);
    echo "$name: [", implode(', ', $numbers), "]\n";
}

$point = $client->CreatePullPoint([])->PullPoint->Address;
subscribe($consumer);
$subscription = subscribe($point);
publish(1);
publish(2);
report_pull('pulled', $point);
at($subscription, 'PauseSubscription');
publish(3);
report_pull('paused', $point);
at($subscription, 'ResumeSubscription');
report_pull('resumed', $point);
echo 'renewed: ', at($subscription, 'Renew', ['TerminationTime' => '2099-01-01T00:00:00Z'])->TerminationTime, "\n";
at($subscription, 'Unsubscribe');
try {
    at($subscription, 'Unsubscribe');
} catch (SoapFault $fault) {
    echo 'fault: ', array_key_first(get_object_vars($fault->detail)), "\n";
}
