from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.errors import BadInput
from ralph.sandbox import check_host
from ralph.sandbox.hosts import AddressScope, Host, parse_host, rule, scope_of


@pytest.mark.parametrize("text", ["", "*", "a b", "a:0", "a:70000", "localhost", "127.1", "a,b"])
def test_a_malformed_value_names_the_flag(text):
    with pytest.raises(BadInput, match="--allow"):
        check_host(text)


@given(st.text("ab1.:*[]-A", max_size=10) | st.ip_addresses(v=6).map("[{}]:80".format))
def test_a_rule_reads_back_as_it_is_shown(text):
    with suppress(BadInput):
        assert parse_host(str(rule(text))) == rule(text)


def test_a_rule_covers_only_its_names_ports_and_kind_of_address():
    assert rule("*.Example.com").allows(Host("a.example.com", 443)) is AddressScope.PUBLIC
    assert rule("*.example.com").allows(Host("notexample.com", 443)) is None
    assert rule("example.com").allows(Host("example.com", 22)) is None
    assert rule("example.com").allows(Host("example.com", 443)) is AddressScope.PRIVATE
    assert scope_of("::ffff:127.0.0.1") is AddressScope.LOOPBACK
    assert scope_of("fe80::1") is scope_of("0.0.0.0") is AddressScope.SPECIAL
