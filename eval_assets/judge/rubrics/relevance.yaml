instructions: |
  Decide whether the answer addresses the request.
  It is relevant if it deals with each thing that the user asked, and stays on that subject.
  It is not if it answers another question, evades, or buries the point in unrelated text.
  Do not grade whether it is true.
