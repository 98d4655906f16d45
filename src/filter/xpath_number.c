/* Numbers as XPath 1.0 defines them. libxml2 reads "-" as 0 and "12E" as 12, rounds decimals digit by digit,
 * and writes large integers with an exponent. It has no hook for its conversions, so the text that it
 * compiles calls these functions wherever one would happen. The index reads numbers with the same function.
 */
#include "filter/xpath.h"

#include "filter/constraint.h"

#include <libxml/xpathInternals.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    INTEGER_TEXT_SIZE = 320 /* the largest double has 309 digits */
};

double xpath_number(const char *text)
{
    return text[strspn(text, " \t\r\n")] == '+' ? NAN : constraint_number(text);
}

bool xpath_numbers_compare(enum operation operation, double left, double right)
{
    const bool results[] = {left == right, left != right,  (left < right),
                            left <= right, (left > right), left >= right};

    return results[operation];
}

static double number_take(xmlChar *text)
{
    double number = text ? xpath_number((const char *)text) : NAN;

    xmlFree(text);
    return number;
}

/* A node-set has a number for each node, and any other value has one. */
static int number_count(const xmlXPathObject *value)
{
    if (value->type != XPATH_NODESET)
        return 1;
    return value->nodesetval ? value->nodesetval->nodeNr : 0;
}

static double number_at(xmlXPathObject *value, int index)
{
    if (value->type == XPATH_NODESET)
        return number_take(xmlXPathCastNodeToString(value->nodesetval->nodeTab[index]));
    if (value->type == XPATH_STRING)
        return xpath_number((const char *)value->stringval);
    return xmlXPathCastToNumber(value);
}

/* Of a string or a node-set. */
static void convert(xmlXPathParserContext *call, int count)
{
    (void)count;
    xmlXPathReturnNumber(call, number_take(xmlXPathPopString(call)));
}

static void sum(xmlXPathParserContext *call, int count)
{
    xmlXPathObject *nodes = valuePop(call);
    double total = 0;

    (void)count;
    for (int i = 0; nodes && i < number_count(nodes); i++)
        total += number_at(nodes, i);
    xmlXPathFreeObject(nodes);
    xmlXPathReturnNumber(call, total);
}

/* Some number on the right is less than a given one if the least is, and greater if the greatest is. Only
 * those four operators can have several numbers on their right. */
static double easiest_bound(xmlXPathObject *right, enum operation operation)
{
    double bound = NAN;

    for (int i = 0; i < number_count(right); i++)
        bound = (operation >= OPERATION_GREATER ? fmin : fmax)(bound, number_at(right, i));
    return bound;
}

/* The arguments are an enum operation and two operands. Whether any pair of their numbers satisfies it. */
static void compare(xmlXPathParserContext *call, int count)
{
    xmlXPathObject *right = valuePop(call);
    xmlXPathObject *left = valuePop(call);
    enum operation operation = (enum operation)xmlXPathPopNumber(call);
    bool holds = false;

    (void)count;
    if (left && right && !call->error) {
        bool swap = operation <= OPERATION_UNEQUAL && right->type == XPATH_NODESET;
        xmlXPathObject *many = swap ? right : left;
        double bound = easiest_bound(swap ? left : right, operation);

        for (int i = 0; !holds && i < number_count(many); i++)
            holds = xpath_numbers_compare(operation, number_at(many, i), bound);
    }
    xmlXPathFreeObject(left);
    xmlXPathFreeObject(right);
    xmlXPathReturnBoolean(call, holds);
}

/* Of a number. */
static void write_digits(xmlXPathParserContext *call, int count)
{
    double number = xmlXPathPopNumber(call);
    char digits[INTEGER_TEXT_SIZE];

    (void)count;
    if (!isfinite(number) || number != floor(number) || number == 0) {
        xmlXPathReturnString(call, xmlXPathCastNumberToString(number));
        return;
    }
    (void)snprintf(digits, sizeof digits, "%.0f", number);
    valuePush(call, xmlXPathNewCString(digits));
}

void xpath_number_register(xmlXPathContext *context)
{
    xmlXPathRegisterFunc(context, BAD_CAST "exact-number", convert);
    xmlXPathRegisterFunc(context, BAD_CAST "exact-sum", sum);
    xmlXPathRegisterFunc(context, BAD_CAST "exact-compare", compare);
    xmlXPathRegisterFunc(context, BAD_CAST "exact-string", write_digits);
}
