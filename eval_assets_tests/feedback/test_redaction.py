import pytest

from eval_assets.feedback.redaction import redact

KEY = "a1B2c3D4" * 5
PRIVATE = {
    "[EMAIL]": [
        "jo.o'neil+x@mail.example.co.uk",
        "josé@exämple.de",
        "jo%40example.com",
        "jo [at] example.com",
    ],
    "[PHONE]": [
        *("(415) 555-2671", "415-555-2671", "415.555.2671", "555-123-4567", "4155552671", "1-800-555-0199"),
        *("+1 415 555 2671", "+14155552671", "+44 (0)20 7946 0958", "+44 7700 900123", "020 7946 0958"),
        *("07911 123456", "06 12 34 56 78", "06.12.34.56.78", "0049 30 901820", "+91 98765 43210"),
        *("+1 (415) 555-2671", "415\u00a0555\u00a02671", "030/12345678", "+33.6.12.34.56.78"),
    ],
    "[CARD]": [
        *("4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"),
        *("501800000009", "6759 0000 0000", "135410014004955", "1354 10014 004955", "213100000000001"),
        *("6011111111111117", "2223003122003222", "４１１１１１１１１１１１１１１１"),
    ],
    "[IBAN]": [
        *("DE89370400440532013000", "DE89 3704 0044 0532 0130 00", "gb29 nwbk 6016 1331 9268 19"),
        *("FR14-2004-1010-0505-0001-3M02-606", "NO9386011117947", "MU17 BOMM 0101 1010 3030 0200 000M UR"),
        *("DE88370400440532013000", "DE89 3704 0044 [PHONE]"),  # mistyped, and half redacted
    ],
    "[SSN]": ["536-22-8726", "536 22 8726", "078-05-1120"],
    "[IP]": [
        *("192.168.100.200", "10.0.0.1", "8.8.8.8", "203.0.113.7", "2001:db8::8a2e:370:7334", "FE80::1"),
        *("2001:0db8:85a3:0000:0000:8a2e:0370:7334", "::ffff:203.0.113.7"),
    ],
    "[KEY]": [
        *(prefix + KEY for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "sk_live_", "ghp_", "hf_", "AIza")),
        *("xoxb-" + KEY, "AKIA" + "A1B2" * 4, f"eyJ{KEY}.{KEY}.{KEY}"),
    ],
}
HARMLESS = [
    *(
        "ORD-123456",
        "#1234567890",
        "#4155552671",
        "112-1234567-1234567",
        "order 4155552671",
        "ORD-4155552671",
    ),
    *(
        "order number is 415-555-2671",
        "$1,234,567.89",
        "+12345678.90",
        "1 234 567,89 €",
        "2024-03-05 14:30:59",
    ),
    *(
        "05.03.2024 10:30",
        "03/05/2024",
        "2024-03-05T14:30:00+02:00",
        "v10.2.3456",
        "react@18.2.0",
        "1709649000",
    ),
    *("1Z999AA10123456784", "9400 1000 0000 0000 0000 00", "9400111899223197428490", "tracking 794644790138"),
    *("4111111111111112", "550e8400-e29b-41d4-a716-446655440000", "my token expired"),
    *("the bearer of bad news", "risk-assessment-2024-final-report", "call me on 05.03.2024", "1234567890"),
    *("$4155552671", "order 2024-0001234", "password is incorrect", "01-02-2024 - 05-02-2024"),
    *("version 10.2.33.4", "v10.0.0.1", "2.1.0.14", "Chrome/120.0.0.0", "updated to 12.4.1.100", "1.2.3.4.5"),
    *("order 536-22-8726", "ORD-536-22-8726", "536228726", "12:30:45", "items[1::2]", "std::vector"),
    *("order DE88370400440532013000", "AB12345678901234567", "at 10 30 2024 and 11 30 2024", "1.200.000.000"),
]


@pytest.mark.parametrize(("mark", "value"), [(mark, value) for mark in PRIVATE for value in PRIVATE[mark]])
def test_personal_data_is_replaced_and_the_words_around_it_stay(mark, value):
    assert redact(f"Use {value}. Thanks") == f"Use {mark}. Thanks"
    assert redact(f"请用{value}谢谢") == f"请用{mark}谢谢"


@pytest.mark.parametrize("value", HARMLESS)
def test_other_numbers_survive(value):
    assert redact(f"About {value}, thanks") == f"About {value}, thanks"


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("4111 1111 1111 1111 12/26", "[CARD] 12/26"),
        ("in 2024 4111 1111 1111 1111 123", "in 2024 [CARD] 123"),
        ("415-555-2671 415-555-2672", "[PHONE] [PHONE]"),
        ("415-555-2671,415-555-2672", "[PHONE],[PHONE]"),
        ("415-555-2671 2024-03-05", "[PHONE] 2024-03-05"),
        ("BE68 5390 0754 7034 from 2024", "[IBAN] from 2024"),
        ("ES91 2100 0418 4502 0005 1332 100 EUR", "[IBAN] 100 EUR"),
        ("my SSN is 536228726", "my SSN is [SSN]"),
        ("IP:1.2.3.4, 203.0.113.7:8080, [2001:db8::1]:443", "IP:[IP], [IP]:8080, [[IP]]:443"),
        ("call me at 555-2671", "call me at [PHONE]"),
        (f"Authorization: Bearer {KEY}", "Authorization: Bearer [KEY]"),
        (f'{{"api_key": "{KEY}"}}', '{"api_key": "[KEY]"}'),
        ("postgres://app:hunter2@db/x", "postgres://app:[KEY]@db/x"),
    ],
)
def test_neighbours_neither_hide_a_value_nor_go_with_it(text, redacted):
    assert redact(text) == redacted
