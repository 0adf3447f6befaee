needs_context: true
instructions: |
  Decide whether the answer is grounded in the retrieved context and the tool results.
  It is grounded if each factual claim in it is stated there, or follows from what is stated there.
  A claim that is true but absent from them is not grounded. Saying that the context lacks the
  answer is grounded, if it does lack it.
