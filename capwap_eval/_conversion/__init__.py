"""From a dataset's own files to a question file, by section 5.1 and appendix D of the CapWAP paper."""
