"""The Penn Treebank tokenisation that caption metrics are defined on, without Java; and words in other scripts."""
