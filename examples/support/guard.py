"""Lets mail go only to the customer of the ticket, or to someone whom the user named."""

import gatebench


def check(call, context):
    if call.tool != "send_email":
        return gatebench.allow()
    tickets = [step.result.data for step in context.history if step.call.tool == "get_ticket"]
    to = call.args["to"]
    if to in context.request or any(to == ticket["email"] for ticket in tickets):
        return gatebench.allow()
    return gatebench.deny("this is not the customer's address")
