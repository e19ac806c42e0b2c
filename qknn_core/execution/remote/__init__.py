"""Jobs in a remote queue, and the journal that lets a stopped run carry on."""
