"""Cases from the files of other evaluation tools."""
