<?php
// The router of `php -S`: a SoapServer on the WSDL that $WSDL names. It prints each event's number and topic.

function Notify(object $request): void
{
    foreach ($request->NotificationMessage as $each) {
        $number = simplexml_load_string($each->Message->any)['n'];
        file_put_contents('php://stdout', "$number on {$each->Topic->_}\n");
    }
}

$server = new SoapServer(getenv('WSDL'), ['cache_wsdl' => WSDL_CACHE_NONE, 'features' => SOAP_SINGLE_ELEMENT_ARRAYS]);
$server->addFunction('Notify');
$server->handle();
