// The rule as a Cedar policy: no amount above 100.
permit (principal, action, resource);

@id("over the limit")
forbid (principal, action, resource)
when { context.args has amount && context.args.amount > 100 };
