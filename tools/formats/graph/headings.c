#include "tools/formats/graph/headings.h"

#include <ctype.h>
#include <strings.h>

/* Take a word, as in "from_id", "FromNodeId" and ":START_ID", and the punctuation round it. */
static struct mc_span take_leading_word(struct mc_span *name)
{
    while (name->at < name->end && ispunct((unsigned char)*name->at))
        name->at++;
    struct mc_span word = {name->at, name->at};
    while (word.end < name->end && isalpha((unsigned char)*word.end) &&
           !(word.end > word.at && isupper((unsigned char)*word.end) &&
             islower((unsigned char)word.end[-1])))
        word.end++;
    for (name->at = word.end; name->at < name->end && strchr(" _-.", *name->at);)
        name->at++;
    return word;
}

/* How surely a heading names end 0 or end 1 of an edge; 0 if it does not. */
static int certainty(struct mc_span heading, int end)
{
    static const char *const sure[] = {"source|src|from", "target|dst|to|dest|destination|tgt|trg"};
    static const char *const likely[] = {"start|origin|parent|sender|tail|u",
                                         "end|child|receiver|recipient|head|v"};
    static const char *const marks[] = {"1|a", "2|b"};
    struct mc_span word = take_leading_word(&heading);
    if (mc_span_is(word, "node|vertex|id|v|gene|protein|user|name|item|person|author|col|column") &&
        mc_span_is(heading, marks[end]))
        return 1;
    if (!mc_span_is_empty(heading) &&
        !mc_span_is(heading, "id|node|nodeid|node_id|node id|vertex|name"))
        return 0;
    return (mc_span_is(word, sure[end])     ? 4
            : mc_span_is(word, likely[end]) ? 2
                                            : 0) *
           (1 + mc_span_is_empty(heading));
}

static bool is_same_name(struct mc_span a, struct mc_span b)
{
    return mc_span_size(a) == mc_span_size(b) && strncasecmp(a.at, b.at, mc_span_size(a)) == 0;
}

bool mc_headings_find(const struct mc_sample *sample, size_t row, const struct mc_span *wanted,
                      size_t columns[2])
{
    int best[2] = {0, 0};
    struct mc_fields fields = {sample->rows[row].text, .separator = sample->separator};
    for (struct mc_field field; mc_fields_next(&fields, &field);) {
        for (int end = 0; end < 2; end++) {
            int found = wanted ? is_same_name(field.text, wanted[end]) : certainty(field.text, end);
            if (found > best[end])
                best[end] = found, columns[end] = fields.count - 1;
        }
    }
    return best[0] && best[1] && columns[0] != columns[1];
}

bool mc_heading_is_attribute(struct mc_span heading, bool leads)
{
    return mc_span_is(heading, "weight|cost|distance|length|count|score|time|timestamp|date|year|"
                               "edge|edge_id|edgeid|type|relation|predicate") ||
           (leads && mc_span_is(heading, "id|index|row"));
}
