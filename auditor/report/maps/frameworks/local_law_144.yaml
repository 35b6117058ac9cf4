title: Local Law 144
edition: New York City Local Law 144, and its rules at 6 RCNY 5-300 to 5-303
note: >-
  The rules set no pass mark. Below 0.8, a ratio calls for a closer look, but proves no violation. A category
  under 2% of the cases keeps its count and rate, and has no ratio.
clauses:
  - {clause: 5-300, asks: An independent auditor, card: [owners.validator]}
  - {clause: 5-301, asks: Rates and impact ratios by sex, impact: [sex]}
  - {clause: 5-301, asks: Rates and impact ratios by race or ethnicity, impact: [ethnicity]}
  - {clause: 5-301, asks: The same for the two together, impact: [sex, ethnicity]}
  - {clause: 5-301, asks: How many people are in an unknown category, impact: [sex, ethnicity]}
  - {clause: "5-302, 5-303", asks: The source of the data and an account of it, card: [data.test.source, data.test.collection]}
  - {clause: 5-303, asks: The date of the audit, parts: [provenance.created]}
