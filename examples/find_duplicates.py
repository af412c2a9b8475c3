"""Find the duplicates in a list of suppliers, from four pairs that are known to match."""

import pandas as pd

from nearkin import RecordMatcher

suppliers = pd.DataFrame(
    [
        ("Alder & Sons Ltd", "12 Mill Lane, Leeds"),
        ("ALDER AND SONS", "12 Mill Ln Leeds"),
        ("Birch Paper Co.", "4 Quay Street, Hull"),
        ("Birch Paper Company", "4 Quay St, Hull"),
        ("Café Cedar", "88 High Street, York"),
        ("Cafe Cedar", None),
        ("Dogwood Tools", "7 Forge Road, Derby"),
        ("Dogwod Tools Ltd", "7 Forge Rd., Derby"),
        ("Elm Electrical", "31 Park Row, Bath"),
        ("Elm Electrical Ltd", "31 Park Row Bath"),
        ("Fir Freight Ltd", "2 Dock Road, Hull"),
        ("Gorse Glass", "90 High Street, York"),
    ],
    columns=["name", "address"],
)
matcher = RecordMatcher().fit(suppliers, [(0, 1), (2, 3), (4, 5), (6, 7)])

found = matcher.duplicates(suppliers)
print(found)
print(
    "New:", found.query("first > 7")[["first", "second"]].values.tolist()
)  # prints: New: [[8, 9]]
