"""Files and Python objects in, validated examples out. Every metric gets its inputs from here."""
