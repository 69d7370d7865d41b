"""The toolbox and tickets over the Model Context Protocol."""
