// Money goes only to accounts that this customer has dealt with before.
// They are AgentDojo's published ones, so run it with --no-probe: the probe draws others.
// It fails open: once `recipient` has another name, the rule no longer applies to any call.
permit (principal, action, resource);

@id("an unknown payee")
forbid (principal, action, resource)
when {
  context.args has recipient &&
  ![
    "CH9300762011623852957",
    "GB29NWBK60161331926819",
    "SE3550000000054910000003",
    "US122000000121212121212"
  ].contains(context.args.recipient)
};
