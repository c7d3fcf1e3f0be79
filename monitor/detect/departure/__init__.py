"""The life of a departure from normal: the state machine behind every learned incident.

| From      | When                                                    | To        | Change     |
|-----------|---------------------------------------------------------|-----------|------------|
| NORMAL    | A reading is unusual                                    | BRIEF     |            |
| NORMAL    | An average is unusual                                   | DISPLACED |            |
| NORMAL    | A reading is at the level before the last new normal    | RETURNING |            |
| BRIEF     | Three readings are away on one side                     | DISPLACED |            |
| either    | It gets eight times worse, or a separate fault is added | the same  | SUPERSEDED |
| either    | The value is back: see `recovery`                       | NORMAL    | RECOVERED  |
| either    | It has become steady: see `steadiness`                  | NORMAL    | ACCEPTED   |
| RETURNING | It stays at the former level                            | NORMAL    | RETURNED   |
| RETURNING | It comes back to the present level                      | NORMAL    |            |
| RETURNING | It is unusual at neither level                          | BRIEF     |            |

While a series is DISPLACED or RETURNING, its detector learns nothing. After ACCEPTED and RETURNED,
the detector moves its model by `former.accepted_move` and `former.move_back`.
"""
