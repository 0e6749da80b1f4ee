/* Edge lists, as people and programs save them. */
#include "tests/formats/support.h"

#include <iconv.h>

#define NUMBERS "edgelist 3: 1-2 2-3"
#define NAMES "edgelist 3: ann-bob bob-cy"

static void any_usual_separator_and_line_end_gives_the_same_graph(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "1 2\n2 3", NUMBERS),
        CASE("g", "1\t2\r\n\r\n2\t3\r\n", NUMBERS),
        CASE("g", "1,2\r2,3\r,\r", NUMBERS),
        CASE("g", "1;2;0,5\n2;3;1,5\n", NUMBERS),
        CASE("g", "1|2\n2|3\n\x1a", NUMBERS),
        CASE("g", "  1   2 \n \n2\t\t3 # note\n", NUMBERS),
        CASE("g", "\"1\", \"2\",\n\"2\", \"3\",\n", NUMBERS),
        CASE("g", "sep=:\n1:2\n2:3\n", NUMBERS),
        CASE("g", "% sym weighted\n% 2 3 3\n1 2\t0.5\n2 3\t1\n", NUMBERS),
        CASE("g", "# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", NUMBERS),
        CASE("g", "1 2\n2 3 0.5\n", NUMBERS),
        CASE("g", "1 -> 2\n2 -> 3\n", NUMBERS),
        CASE("g", "ann -- bob\nbob -- cy\n", NAMES),
        CASE("g", "1.0 2.0\n2.000000000000000000e+00 3e+0\n", NUMBERS),
        CASE("g", "ann bob {'a': 1, 'b': 2}\nbob cy {'a': 1, 'b': 2}\n", NAMES),
        CASE("g", "from,to,note\nann,bob,\"two\nlines, \"\"quoted\"\"\"\nbob,cy,x\n", NAMES),
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void titles_and_headers_are_left_out(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "left,right\n1,2\n2,3\n", NUMBERS),
        CASE("g", "Roads of 2024\n\nleft;right\n1;2\n2;3\n", NUMBERS),
        CASE("g", "Flights from Rome to Oslo\n1 2\n2 3\n", NUMBERS),
        CASE("g", "Made by,Ann\nYear,2024\n\n1,2\n2,3\n", NUMBERS),
        CASE("g", "My friends\nSource,Target\nann,bob\nSource,Target\nbob,cy\n", NAMES),
        CASE("g", "My best friends\nann bob\nbob cy\n", NAMES),
        CASE("g", "node_1 node_2\nann bob\nbob cy\n", NAMES),
        CASE("g", "person,friend,since\nann,bob,2001\nbob,cy,2002\n", NAMES),
        CASE("g", "| from | to |\n|---|:-:|\n| ann | bob |\n| bob | cy |\n", NAMES),
        CASE("g", " src | dst\n-----+-----\n   1 |   2\n   2 |   3\n", NUMBERS),
        CASE("g", "from,to\n-,-\n1,2\n2,3\n", NUMBERS),
        CASE("g", "source,target\n", "edgelist 0:"),
        CASE("g", "node1,node2\nnode2,node3\n", "edgelist 3: node1-node2 node2-node3"),
        CASE("g", "start end\nend zoo\n", "edgelist 3: start-end end-zoo"),
        CASE("g", "a b\nb c\n1 2\n", "edgelist 5: a-b b-c 1-2"),
        CASE("g", "a,b\nc,d\n", "edgelist 4: a-b c-d"),
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void headings_or_flags_choose_the_columns(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "weight,TARGET,source\n7,2,1\n8,3,2\n", NUMBERS),
        CASE("g", ":START_ID,since,:END_ID\nann,2001,bob\nbob,2002,cy\n", NAMES),
        CASE("g", ",person,friend\n0,ann,bob\n1,bob,cy\n", NAMES),
        CASE("g", ",0,1\n0,1,2\n1,2,3\n", NUMBERS),
        CASE("g", "\"from\" \"to\"\n\"1\" \"ann\" \"bob\"\n\"2\" \"bob\" \"cy\"\n", NAMES),
        {"g", "9 1 2\n9 2 3\n", NUMBERS, {.fields = "2,3"}},
        {"g", "when,who,Whom\n1,ann,bob\n2,bob,cy\n", NAMES, {.fields = "who, whom"}},
        {"g", "a,b\n1,2\n", "g:1: no header names both 'a' and 'c'", {.fields = "a,c"}},
        {"g", "1 2\n", "g:1: *has no field 5", {.fields = "1,5"}},
        {"g", "1 2\n", "--fields = 0,1; use two columns", {.fields = "0,1"}},
        {"g", "1 2\n", "--fields = 2; use two columns", {.fields = "2"}},
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void vertices_keep_the_names_that_the_file_used(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "70 -5\n-5 0\n", "edgelist 3: -5-0 -5-70"),
        CASE("g", "9223372036854775807 -9223372036854775807\n",
             "edgelist 2: -9223372036854775807-9223372036854775807"),
        CASE("g", "18446744073709551615 1\n1 2\n2 3\n",
             "edgelist 4: 18446744073709551615-1 1-2 2-3"),
        CASE("g", "007 7\n7 08\n", "edgelist 3: 007-7 7-08"),
        CASE("g", "1e2 100\n100 2e1\n", "edgelist 3: 1e2-100 100-2e1"),
        CASE("g", "Zoë,北京\n北京,New York\n", "edgelist 3: Zoë-北京 北京-New York"),
        CASE("g", "\"Li, J\",\"a \"\"b\"\"\"\na \"b\",\"#c\"\n",
             "edgelist 3: Li, J-a \"b\" a \"b\"-#c"),
        CASE("g", "\"New York\" Rome\nRome Oslo\n", "edgelist 3: New York-Rome Rome-Oslo"),
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void an_ambiguous_file_names_the_flag_that_settles_it(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "person,friend\nann,bob\nbob,cy\n", "g:1: *use --header yes or --header no"),
        {"g", "person,friend\nann,bob\nbob,cy\n", NAMES, {.header = "yes"}},
        {"g", "from,to\nann,bob\n", "edgelist 4: from-to ann-bob", {.header = "no"}},
        CASE("g", "x,2\n1,2\n2,3\n", "g:1: 'x,2' may be a header or an edge"),
        CASE("g", "4 3\n1 2\n2 3\n3 4\n", "g:1: *counts of the vertices and edges*--header"),
        {"g", "4 3\n1 2\n2 3\n3 4\n", "edgelist 4: 1-2 2-3 3-4", {.header = "yes"}},
        CASE("g", "id,caller,callee\n1,5,6\n2,6,7\n", "g:1: it is not clear*--fields"),
        CASE("g", "2001,ann,bob\n2002,bob,cy\n", "g:1: it is not clear*--fields"),
        CASE("g", "0 1 2 3\n1 2 3\n2 3\n", "g:1: *differ in length*read_adjlist*--fields 1,2"),
        CASE("g", "1,2\n1,200,3\n2,3\n", "g:2: this row has 3 fields*double quotes"),
        CASE("g", "Rome Oslo\nNew York Rome\nOslo Bern\n", "g:2: this row has 3 fields"),
        CASE("g", "1 2\n2 X\n2 3\n", "g:2: 'X' is not a whole number*--format edgelist"),
        {"g", "1 2\n2 X\n2 3\n", "edgelist 4: 1-2 2-X 2-3", {.format = "edgelist"}},
        CASE("g", "ann,bob\n#tag,ann\n", "g:2: '#tag,ann' may be a comment or an edge"),
        CASE("g", "% bip unweighted\n1 1\n1 2\n", "g:1: the graph is bipartite*--partial"),
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void what_only_looks_like_an_edge_list_is_refused(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "0,1,1\n1,0,0\n1,0,0\n", "g:1: *an adjacency matrix*--fields 1,2"),
        CASE("g", "1,1,1\n1,1,0\n1,0,1\n", "g:1: *an adjacency matrix"),
        CASE("g", "0.0 2.0 0.5\n2.0 0.0 0.0\n0.5 0.0 0.0\n", "g:1: *an adjacency matrix"),
        CASE("g", "a,b,c\n0,1,1\n1,0,0\n1,0,0\n", "g:2: *an adjacency matrix"),
        CASE("g", ",a,b,c\na,0,1,1\nb,1,0,0\nc,1,0,0\n", "g:?: *an adjacency matrix"),
        CASE("g", ",0,1,2\n0,0,1,1\n1,1,0,0\n2,1,0,0\n", "g:2: *adjacency matrix*--fields 2,3"),
        {"g", "0,1,1\n1,0,0\n1,0,0\n", "edgelist 2: 0-1", {.fields = "1,2"}},
        CASE("g", "0,1,1\n1,2,1\n2,0,1\n", "edgelist 3: 0-1 0-2 1-2"),
        CASE("g", "0,0,1,2,3,4\n1,2,2,3,4,5\n", "g:1: *a column an edge"),
        CASE("g", "(1, 2)\n(2, 3)\n", "g:1: the rows have one field*brackets"),
        CASE("g", "[1, 2]\n[2, 3]\n", "g:1: the rows have one field*brackets"),
        CASE("g", "1: 2 3\n2: 1 3\n3: 1 2\n", "g:1: every row has a colon"),
        CASE("g", "a -> b;\nb -> c;\n", "g:1: every row has a colon*--fields 1,3"),
        CASE("g", "(a) (b)\n(b) (c)\n", "edgelist 3: (a)-(b) (b)-(c)"),
        CASE("g", "ann knows bob\nbob knows cy\n", "g:1: it is not clear*--fields 1,3"),
        CASE("g", "ann bob knows\nbob cy knows\n", NAMES),
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void further_columns_are_ignored_only_if_they_cannot_be_vertices(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "1 2 3\n2 3 1\n", NUMBERS),
        CASE("g", "1 2 3\n1 3 2\n2 3 1\n", "edgelist 3: 1-2 1-3 2-3"),
        CASE("g", "% asym posweighted\n1 2 3\n2 1 2\n3 2 1\n", NUMBERS),
        CASE("g", "caller,callee,call_count\n1,2,3\n2,3,1\n", NUMBERS),
        CASE("g", "who,whom,from_year,to_year\nann,bob,1,2\nbob,cy,2,3\n", NAMES),
        CASE("g", "line,from_bus,to_bus\n7,1,2\n8,2,3\n", NUMBERS),
        CASE("g", "line,Bus to,Bus from\n7,2,1\n8,3,2\n", NUMBERS),
        CASE("g", "source,from,to\nweb,ann,bob\nmail,bob,cy\n", NAMES),
        CASE("g", "node1,node2,start,end\n1,2,5,6\n2,3,6,7\n", NUMBERS),
        CASE("g", "\"ego\" \"alter\"\n\"1\" \"ann\" \"bob\"\n\"2\" \"bob\" \"cy\"\n", NAMES),
        CASE("g", "source,weight\nann,1\n", "g:1: it is not clear*--fields 1,2"),
        CASE("g", "flight,dep,arr\n903,1,2\n17,2,3\n", "g:1: it is not clear*--fields 2,3"),
        CASE("g", "71 10 11\n72 11 12\n73 12 10\n", "g:1: it is not clear*--fields 2,3"),
        CASE("g", "L1,10,11\nL2,12,13\n", "g:1: it is not clear*--fields 2,3"),
        CASE("g", "from to\n1 ann bob\n2 bob cy\n", "g:1: it is not clear*--fields 2,3"),
        CASE("g", "a,b,start,end\n1,2,5,6\n2,3,6,7\n", "g:1: it is not clear*--fields 1,2"),
        CASE("g", "1;2;3\n2;3;4\n4;1;3\n", "g:1: *read_adjlist(path, delimiter=';')"),
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void a_question_about_columns_names_the_likeliest_pair(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "node1,node2,from,to\n1,2,1990,2001\n2,3,1995,2004\n", "g:1: *--fields 1,2"),
        CASE("g", "from,to,node1,node2\n1990,2001,1,2\n1995,2004,2,3\n", "g:1: *--fields 3,4"),
        CASE("g", "user,friend,source,target\n1,2,web,0\n2,3,app,1\n", "g:1: *--fields 1,2"),
        CASE("g", "name,age,friend\n1,30,2\n1,30,3\n2,41,3\n", "g:1: *--fields 1,3"),
        CASE("g", "caller,callee,minutes\n1,2,3\n2,3,1\n", "g:1: *--fields 1,2"),
        CASE("g", "2,3,1\n0,1,2\n1,2,3\n", "g:1: *--fields 2,3"),
        CASE("g", "7,5,ann,bob\n7,6,bob,cy\n", "g:1: *--fields 3,4"),
        CASE("g", "date,won,lost\nMay,ann,bob\nMay,bob,cy\n", "g:1: *--fields 2,3 --header yes"),
        CASE("g", "Ann Lee E1\nAnn Lee E2\nBob Li E1\n", "g:1: *double quotes, or choose by"),
        CASE("g", "Casa Pazzi Casa Medici\nCasa Medici Casa Bardi\n", "g:1: *double quotes"),
        {"g", "from to\n7 ann bob\n8 bob cy\n", "g:1: *--fields 2,3", {.fields = "from,to"}},
        CASE("g", ",0,1,2\n0,1,2,7\n1,2,3,9\n", NUMBERS),
        CASE("g", "row,col,data\n1,2,0.5\n2,3,0.25\n", NUMBERS),
        CASE("g", "id,date,source,target\n7,2001,1,2\n8,2002,2,3\n", NUMBERS),
        CASE("g", "   source  target\n0       1       2\n1       2       3\n", NUMBERS),
        {"g", "   who whom\n0  ann  bob\n1  bob   cy\n", NAMES, {.fields = "who,whom"}},
    };
    assert_cases(cases, MC_COUNT(cases));
}

/* The first rows of both look alike: no first field comes twice. */
static void a_shuffled_index_is_told_from_a_weighted_list(void **state)
{
    (void)state;
    struct bytes indexed = {0}, weighted = {0};
    for (int i = 0; i < 200; i++) {
        append_text(&indexed, "%d,%d,%d\n", (i * 77 + 5) % 200, i % 40, i * 7 % 41);
        append_text(&weighted, "%d,%d,%d\n", (i * 77 + 5) % 100, i % 40, i * 7 % 41);
    }
    assert_reads_as("g", indexed.data, indexed.size, NULL, "g:1: it is not clear*--fields 2,3");
    assert_reads_as("g", weighted.data, weighted.size, NULL, "edgelist 100: *");
    free(indexed.data);
    free(weighted.data);
}

static void nothing_is_dropped_or_made_a_vertex_in_silence(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "#sun ann\nann bob\n", "g:1: '#sun ann' may be a comment or an edge"),
        CASE("g", "#sun,#rain\n#rain,#wind\n", "g:1: *may be a comment or an edge"),
        CASE("g", "ann bob\n%x cy\n", "g:2: *may be a comment or an edge"),
        CASE("g", "#source target\n# ann cy\nann bob\nbob cy\n", NAMES),
        CASE("g", "1 2\n#1 3\n#more edges\n2 3\n", NUMBERS),
        CASE("g", "from\tto\nann\t\\N\n", "g:2: '\\N' may be a missing value"),
        CASE("g", "from,to\n1,2\n3,NULL\n4,NULL\n", "g:3: 'NULL' may be a missing value"),
        CASE("g", "from,to\nZA,\"NA\"\n", "g:2: 'NA' may be a missing value"),
        CASE("g", "from,to\n1,2.0\n2,.\n3,.\n", "g:3: '.' may be a missing value"),
        CASE("g", "1,2.0\n2,3.0\n3,x\n3,1.0\n4,y\n4,1.0\n", "g:3: 'x' is not a whole number"),
        {"g", "1,2.0\n2,x\n", "edgelist 3: 1-2 2-x", {.format = "edgelist"}},
        CASE("g", "1.0,1.1\n1.1,2.0\n", "edgelist 3: 1.0-1.1 1.1-2.0"),
        {"g", "from,to\nZA,NA\n", "edgelist 2: ZA-NA", {.format = "edgelist"}},
        CASE("g", "0,1\nann,bob\nbob,cy\n", "g:1: '0,1' may be a header"),
        CASE("g", "\"ego\" \"alter\"\n\"ann\" \"bob\"\n", "g:1: *may be a header"),
        CASE("g", "(0, 0),(0, 1),{'a': 1, 'b': 2}\n", "edgelist 2: (0, 0)-(0, 1)"),
    };
    assert_cases(cases, MC_COUNT(cases));
}

#define FAR_EDGES "1,12\n2,17\n3,15\n4,11\n5,30\n6,13\n7,14\n8,16\n"
#define EIGHT_EDGES "0,2\n2,3\n3,1\n1,4\n4,5\n5,6\n6,7\n7,0\n"

static void a_header_that_looks_like_an_edge_is_told_by_the_rows_below(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "\t0\t1\n0\t1\t2\n1\t2\t3\n", NUMBERS),
        CASE("g", "   0  1\n0  1  2\n1  2  3\n", NUMBERS),
        CASE("g", " 0 1\n0 ann bob\n1 bob cy\n", NAMES),
        CASE("g", "0,1\n0,1,2\n1,2,3\n", "g:1: '0,1' may be a header"),
        {"g", "0,1\n0,1,2\n1,2,3\n", NUMBERS, {.header = "yes"}},
        CASE("g", "0,1\n5,6\n6,7\n", "g:1: '0,1' may be a header"),
        {"g", "0,1\n5,6\n", "edgelist 4: 0-1 5-6", {.header = "no"}},
        CASE("g", "0,1\n9,7\n" EIGHT_EDGES EIGHT_EDGES, "g:1: '0,1' may be a header"),
        CASE("g", "0,1\n0,30\n" FAR_EDGES FAR_EDGES, "g:1: '0,1' may be a header"),
        CASE("g", "0,1\n0,30\n1,2\n" FAR_EDGES FAR_EDGES "0,1\n", "edgelist *"),
        CASE("g", "0,1\n0,30\n1,2\n2,3\n3,4\n4,5\n5,6\n" FAR_EDGES FAR_EDGES, "edgelist *"),
        CASE("g", "0,1\n1.0,2.0\n2.0,3.0\n", "g:1: '0,1' may be a header"),
        CASE("g", "0 1\nann bob\nbob cy\n", "g:1: '0 1' may be a header"),
        CASE("g", "person friend\nann bob\nbob cy\n", "g:1: 'person friend' may be a header"),
        CASE("g", "caller callee\nAnn Bob\nBob Cy\n", "g:1: 'caller callee' may be a header"),
        CASE("g", "caller callee\nann bob\nbob cy\n", "g:1: 'caller callee' may be a header"),
        CASE("g", "4 5\n0 1\n0 2\n0 3\n1 2\n2 3\n", "g:1: *counts of the vertices and edges"),
        CASE("g", "9,4\n10,20\n20,30\n30,40\n10,30\n", "g:1: *counts of the vertices and edges"),
        CASE("g", "3 3\nann bob\nbob cy\ncy ann\n", "g:1: *counts of the vertices and edges"),
        CASE("g", "Bait Prey\nTP53 EGFR\nEGFR KRAS\n", "g:1: 'Bait Prey' may be a header"),
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void an_ordinary_first_edge_raises_no_question(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "0,1\n1,2\n2,3\n", "edgelist 4: 0-1 1-2 2-3"),
        CASE("g", "0,1\n2,3\n4,5\n", "edgelist 6: 0-1 2-3 4-5"),
        CASE("g", "0,1\n1,57\n", "edgelist 3: 0-1 1-57"),
        CASE("g", "0,1\n4,5\n0,4\n", "edgelist 4: 0-1 0-4 4-5"),
        CASE("g", "0.0,1.0\n1.0,2.0\n", "edgelist 3: 0-1 1-2"),
        CASE("g", "0,1,2\n1,2,0.5\n", "edgelist 3: 0-1 1-2"),
        CASE("g", "Ann Bob {}\nCy Dee {}\nDee Ed {}\n", "edgelist 5: Ann-Bob Cy-Dee Dee-Ed"),
        CASE("g", "v1 v2\nv3 v4\nv4 v5\n", "edgelist 5: v1-v2 v3-v4 v4-v5"),
        CASE("g", "1 2\n2 3\n3 1\n", "edgelist 3: 1-2 1-3 2-3"),
        CASE("g", "EGFR KRAS\nTP53 BRCA1\n", "edgelist 4: EGFR-KRAS TP53-BRCA1"),
        CASE("g", "user host\nhost N1\n", "edgelist 3: user-host host-N1"),
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void a_broken_list_gets_its_line_and_cause(void **state)
{
    (void)state;
    static const struct graph_case cases[] = {
        CASE("g", "1 2\n\n3\n4 5\n", "g:3: an edge needs two vertices, but '3' has no field 2"),
        CASE("g", "90 7\n1 2\n4", "g:3: an edge needs two vertices"),
        CASE("g", "from,to\n,bob\n", "g:2: *has no field 1"),
        CASE("g", "1 2 0.5\n2 3 0.5\n3 4", "g:3: the file is cut off"),
        CASE("g", "# Nodes: 9 Edges: 7\n1 2\n2 3\n", "g:3: the file is cut off*2 of the 7"),
        CASE("g", "% asym unweighted\n% 7 9 9\n1 2\n", "g:3: the file is cut off"),
        CASE("g", "ann,bob\nbob,\"cy\nann,cy\n", "g:2: a quote is opened and never closed"),
        CASE("g", "ann,bob\nbob,\"c\ty\"\n", "g:2: 'c y' holds a tab"),
        CASE("g", "from,to\n#N/A,2\n1,2\n", "g:2: '#N/A' is a spreadsheet's error"),
        CASE("g", "1,2\n1.23457E+11,2\n", "g:2: *lost its last digits"),
    };
    assert_cases(cases, MC_COUNT(cases));
}

static void a_name_is_refused_only_beyond_its_limit(void **state)
{
    (void)state;
    char text[4100] = "a ";
    memset(text + 2, 'b', 4096);
    assert_reads_as("g", text, 2 + 4096, NULL, "g:1: a name has 4096 bytes; the limit is 4095");
    struct mc_graph graph;
    assert_int_equal(mc_graph_read_memory("g", text, 2 + 4095, NULL, &graph, NULL), 0);
    assert_int_equal(mc_names_find(graph.names, graph.rows, text + 2, 4095), 1);
    mc_graph_release(&graph);
}

static void every_encoding_gives_the_same_graph(void **state)
{
    (void)state;
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE",
                                            "UTF-32BE"};
    for (size_t i = 0; i < MC_COUNT(encodings); i++) {
        char text[] = "\xef\xbb\xbfZoë;bob\r\nbob;𝛼\r\n", wide[128], *from = text, *to = wide;
        iconv_t converter = iconv_open(encodings[i], "UTF-8");
        assert_int_equal(iconv(converter, &from, &(size_t){strlen(text)}, &to, &(size_t){128}), 0);
        iconv_close(converter);
        size_t size = (size_t)(to - wide);
        assert_reads_as("g", wide, size, NULL, "edgelist 3: Zoë-bob bob-𝛼");
        if (i == 1 || i == 2) {
            assert_reads_as("g", wide + 2, size - 2, NULL, "edgelist 3: Zoë-bob bob-𝛼");
            assert_reads_as("g", wide, size - 1, NULL, "g:2: the UTF-16?E text is cut off");
        }
    }
    assert_reads_as("g", "1 2\n3 4\0 5 6 7 8", 16, NULL, "g:2: this is not text");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_usual_separator_and_line_end_gives_the_same_graph),
        cmocka_unit_test(titles_and_headers_are_left_out),
        cmocka_unit_test(headings_or_flags_choose_the_columns),
        cmocka_unit_test(vertices_keep_the_names_that_the_file_used),
        cmocka_unit_test(an_ambiguous_file_names_the_flag_that_settles_it),
        cmocka_unit_test(what_only_looks_like_an_edge_list_is_refused),
        cmocka_unit_test(further_columns_are_ignored_only_if_they_cannot_be_vertices),
        cmocka_unit_test(a_question_about_columns_names_the_likeliest_pair),
        cmocka_unit_test(a_shuffled_index_is_told_from_a_weighted_list),
        cmocka_unit_test(nothing_is_dropped_or_made_a_vertex_in_silence),
        cmocka_unit_test(a_header_that_looks_like_an_edge_is_told_by_the_rows_below),
        cmocka_unit_test(an_ordinary_first_edge_raises_no_question),
        cmocka_unit_test(a_broken_list_gets_its_line_and_cause),
        cmocka_unit_test(a_name_is_refused_only_beyond_its_limit),
        cmocka_unit_test(every_encoding_gives_the_same_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
