import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.system.masking import MASK, MaskedOutput, Secrets, secrets_among, secrets_in

LONG = "sk-0123456789abcdef"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        *((name, LONG, True) for name in ("SHOP_API_KEY", "apiKey", "APIKEY", "db-password")),
        *((name, LONG, False) for name in ("TOKENIZER", "KEYCLOAK_REALM", "NEXT_PUBLIC_KEY")),
        ("Authorization", f"Bearer {LONG}", True),
        ("DATABASE_URL", f"postgres://me:{LONG}@db/shop", True),
        *(("KEY", value, False) for value in ("short", "/Users/me/key.pem", "${OTHER_VARIABLE}")),
    ],
)
def test_a_secret_is_a_long_value_whose_name_says_so(name, value, secret):
    assert list(secrets_among([(name, value)])) == [LONG] * secret


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", f"\ufeffHOST=db.internal.example\r\nexport API_KEY='{LONG}' # mine\r\n"),
        ("auth.json", f'{{"tokens":{{"access_token":"{LONG}","plan":"the dearest one"}}}}'),
        ("config.yml", f"mail:\n  password: {LONG}\n"),
        ("api.key", f"{LONG}\n"),
        ("site.pem", f"-----BEGIN PRIVATE KEY-----\n{LONG}\n-----END PRIVATE KEY-----\n"),
    ],
)
def test_a_files_secrets_are_found(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert list(secrets_in(tmp_path / name)) == [LONG]


@given(
    st.lists(st.sampled_from([LONG, LONG[:9], "sk-", "s", "\n", "fsk-and-another-s"])), st.data()
)
def test_output_is_masked_however_it_is_cut(parts, data):
    whole, shown, secrets = " ".join(parts).encode(), bytearray(), Secrets()
    secrets.learn({"A_KEY": LONG, "B_KEY": "fsk-and-another-s"})
    output = MaskedOutput(secrets, shown.extend)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)))))
    for start, end in zip([0, *cuts], [*cuts, len(whole)], strict=True):
        output.write(whole[start:end])
    output.flush()
    assert shown.decode() == " ".join(MASK if len(part) > 12 else part for part in parts)
