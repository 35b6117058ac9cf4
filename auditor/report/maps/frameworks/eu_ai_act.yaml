title: EU AI Act
edition: Regulation (EU) 2024/1689, as amended by 2026/1744
note: >-
  These are the clauses on a high-risk system’s technical documentation to which a model audit can speak. The stress
  tests are no test of resistance to attack, which Article 15(5) asks for.
clauses:
  - {clause: Annex IV 1(a), asks: "Purpose, provider and version", card: [purpose, owners.developer, model.version]}
  - {clause: Annex IV 1(a), asks: How this version relates to earlier ones, card: [development.changes]}
  - {clause: Annex IV 1(c), asks: Versions of the software, parts: [provenance.libraries]}
  - {clause: Annex IV 2(b), asks: Design choices and assumptions, card: [development.design, assumptions]}
  - {clause: Annex IV 2(d), asks: Where the data came from and how it was prepared, card: [data.*.source, data.*.collection, data.*.preparation, data.*.labelling]}
  - {clause: Annex IV 2(d), asks: What the data holds, parts: [data.profiles]}
  - {clause: Annex IV 2(e), asks: Arrangements for human oversight, card: [oversight.review]}
  - {clause: Annex IV 2(g), asks: The procedure and data of the test, checks: [duplicate-rows, entity-overlap, time-overlap]}
  - {clause: Annex IV 2(g), asks: Discriminatory impact, checks: [subgroup-gap], parts: [subgroups.criteria, subgroups.impact_ratios], card: [columns.sensitive]}
  - {clause: Annex IV 2(g), asks: A dated and signed report, parts: [policy.signed]}
  - {clause: "Annex IV 3, Art. 15(3)", asks: Overall accuracy, parts: [performance.overall], outcomes: true}
  - {clause: "Annex IV 3, Art. 13(3)(b)", asks: Accuracy for particular groups, checks: [subgroup-gap], outcomes: true}
  - {clause: Annex IV 3, asks: Where the model is weak, checks: [weak-slice], parts: [errors.breakdowns]}
  - {clause: Annex IV 4, asks: Why the measures suit the system, card: [development.metrics]}
  - {clause: Annex IV 6, asks: Changes over the life cycle, parts: [changes]}
  - {clause: Annex IV 9, asks: A plan for monitoring in use, card: [lifecycle.monitoring]}
  - {clause: Art. 9(8), asks: A test against stated measures and thresholds, checks: [requirement-not-met]}
  - {clause: Art. 10(2)(e), asks: Enough data, checks: [small-test-set]}
  - {clause: Art. 10(2)(f)-(g), asks: Data examined for bias, checks: [scarce-group, proxy-feature]}
  - {clause: Art. 10(2)(h), asks: Known gaps in the data, card: [data.*.known_gaps]}
  - {clause: Art. 10(3), asks: Whether the data is representative, card: [validation.representative, context.population]}
  - {clause: Art. 10(3), asks: Whether the data is complete, checks: [unusable-column, selective-outcomes]}
  - {clause: Art. 13(3)(b), asks: "Users are told the uses, limits and inputs", card: [intended_uses, excluded_uses, limitations, data.*.dictionary]}
  - {clause: Art. 14(4), asks: "Overseers know the limits, and can overrule or stop it", card: [oversight.review, oversight.override]}
  - {clause: Art. 15(1), asks: Consistency over time, checks: [performance-change, monitoring-limit]}
  - {clause: "Annex IV 2(g), Art. 15(4)", asks: Robustness to errors and faults, checks: [fragile-to-noise, fails-on-input, scenario-loss]}
