instructions: |
  Decide whether the answer is correct.
  Where references are given, it is correct if it says what any one of them says. Wording, order and
  harmless further detail do not matter. It is wrong if it contradicts the reference, leaves out what
  the request asked for, or hedges between several answers.
  Where no reference is given, decide from the request and the context.
