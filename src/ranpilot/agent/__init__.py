"""One bounded call to a language model: messages and a tool in, a typed outcome and its costs out."""
