"""Operations through a server: `client` sends them in the form of `wire`, and `sending` adds the checkout's files."""
