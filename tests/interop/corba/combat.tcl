# Combat, with no IDL: tclsh combat.tcl CHANNEL pushes a structured event and an Any, and prints them as it pulls them.
package require combat
corba::init -ORBHostName 127.0.0.1

set kind {enum {ANY_EVENT STRUCTURED_EVENT SEQUENCE_EVENT}}
set properties {sequence {struct {} {name string value any}}}
set fixed {struct {} {event_type {struct {} {domain_name string type_name string}} event_name string}}
set header [list struct {} [list fixed_header $fixed variable_header $properties]]
set event [list struct {} [list header $header filterable_data $properties remainder_of_body any]]

proc connected {admin obtain form connect} {
    set proxy [corba::dii $admin [list Object $obtain [list [list in $::kind] {out long}]] $form id]
    corba::dii $proxy [list void $connect {{in Object}}] 0
    return $proxy
}

set channel [corba::string_to_object [lindex $argv 0]]
set consumers [corba::dii $channel {Object _get_default_consumer_admin {}}]
set suppliers [corba::dii $channel {Object _get_default_supplier_admin {}}]
set puller [connected $consumers obtain_notification_pull_supplier STRUCTURED_EVENT connect_structured_pull_consumer]

set structured [connected $suppliers obtain_notification_push_consumer STRUCTURED_EVENT connect_structured_push_supplier]
corba::dii $structured [list void push_structured_event [list [list in $event]]] {
    header {fixed_header {event_type {domain_name Finance type_name Quote} event_name IBM} variable_header {}}
    filterable_data {{name price value {double 125.5}}}
    remainder_of_body {{sequence long} {1 2 3}}
}
set any [connected $suppliers obtain_notification_push_consumer ANY_EVENT connect_any_push_supplier]
corba::dii $any {void push {{in any}}} {{struct IDL:Point:1.0 {x short y double}} {x 1 y 2.5}}

foreach _ {1 2} {
    set got [corba::dii $puller [list $event pull_structured_event {}]]
    puts "[dict get $got header fixed_header event_type type_name] [dict get $got filterable_data] [dict get $got remainder_of_body]"
}
