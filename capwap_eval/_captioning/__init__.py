"""Caption a folder of pictures with a vision-language model."""
