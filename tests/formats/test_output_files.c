#include "tests/formats/support.h"
#include "tools/formats/output.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int count_files(const char *path)
{
    DIR *folder = opendir(path);
    int count = -2;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static struct mc_output *open_with(const char *path, const char *text)
{
    struct mc_output *output = NULL;
    assert_int_equal(mc_output_open(path, &output, NULL), 0);
    assert_int_equal(mc_output_write(output, text, strlen(text), NULL), 0);
    assert_int_equal(mc_output_flush(output, NULL), 0);
    return output;
}

static void a_file_changes_only_at_the_commit(void **state)
{
    (void)state;
    assert_int_equal(mkdir("whole", 0700), 0);
    mc_output_discard(open_with("whole/file", "never"));
    assert_int_equal(count_files("whole"), 0);
    write_file("whole/file", "old", 3);
    struct mc_output *output = open_with("whole/file", "new text");
    assert_int_equal(mc_output_patch(output, 1, "o", 1, NULL), 0);
    assert_file_holds("whole/file", "old");
    assert_int_equal(mc_output_commit(output, NULL), 0);
    assert_file_holds("whole/file", "now text");
    assert_int_equal(count_files("whole"), 1);
}

static void a_write_that_finds_no_room_leaves_the_old_file(void **state)
{
    (void)state;
    static const char block[300000];
    assert_int_equal(mkdir("full", 0700), 0);
    write_file("full/file", "old", 3);
    struct mc_output *output = open_with("full/file", "new");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max});
    int rc = mc_output_write(output, block, sizeof block, NULL);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(rc, MC_ERR_IO);
    assert_int_equal(mc_output_write(output, "more", 4, NULL), MC_ERR_IO);
    struct mc_error err;
    assert_int_equal(mc_output_commit(output, &err), MC_ERR_IO);
    assert_string_equal(err.message, "cannot write full/file: File too large");
    assert_file_holds("full/file", "old");
    assert_int_equal(count_files("full"), 1);
}

static void links_and_permissions_survive(void **state)
{
    (void)state;
    assert_int_equal(mkdir("linked", 0700), 0);
    assert_int_equal(symlink("target", "linked/link"), 0);
    assert_int_equal(mc_output_save("linked/link", "one", 3, NULL), 0);
    assert_int_equal(chmod("linked/target", 0640), 0);
    assert_int_equal(mc_output_save("linked/link", "two", 3, NULL), 0);
    assert_file_holds("linked/target", "two");
    struct stat status;
    assert_int_equal(stat("linked/target", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
}

static void a_descriptor_is_written_in_place(void **state)
{
    (void)state;
    write_file("log", "first ", 6);
    int fd = open("log", O_WRONLY | O_APPEND);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    struct mc_output *output = open_with(path, "second");
    assert_true(mc_output_is_direct(output));
    assert_file_holds("log", "first second");
    assert_int_equal(mc_output_commit(output, NULL), 0);
    close(fd);
}

static void a_hopeless_path_is_refused_at_once(void **state)
{
    (void)state;
    assert_int_equal(symlink("loop", "loop"), 0);
    static const char *const cases[][2] = {{"absent/file", "No such file"},
                                           {"", "No such file"},
                                           {".", "Is a directory"},
                                           {"loop", "symbolic link"}};
    for (size_t i = 0; i < MC_COUNT(cases); i++) {
        struct mc_output *output;
        struct mc_error err;
        assert_int_not_equal(mc_output_open(cases[i][0], &output, &err), 0);
        assert_contains(err.message, cases[i][1]);
    }
}

static void files_are_compared_and_not_their_spellings(void **state)
{
    (void)state;
    assert_int_equal(mkdir("a", 0700) || mkdir("a/b", 0700), 0);
    write_file("a/file", "", 0);
    assert_int_equal(link("a/file", "hard") || symlink("a/file", "soft") ||
                         symlink("a/b", "deep") || symlink("new/file", "a/ahead") ||
                         symlink("a/new", "later") || symlink("new/../circle", "circle"),
                     0);
    static const char *const groups[][7] = {
        {"a/file", "./a//file", "hard", "soft", "deep/../file", "new/x/../../soft",
         "/proc/self/cwd/hard"},
        {"a/new/file", "a/./new/.//file", "a/ahead", "later/file", "deep/../new/x/../file",
         "/proc/self/cwd/later/file"},
        {"file", "./file", "a/../file", "new/../file"},
        {"a/new/other"},
        {"new/file"},
    };
    for (size_t i = 0; i < MC_COUNT(groups); i++)
        for (size_t j = 0; j < MC_COUNT(groups); j++)
            for (size_t k = 0; k < MC_COUNT(groups[j]) && groups[j][k]; k++)
                if (mc_output_is_same(groups[i][0], groups[j][k]) != (i == j))
                    fail_msg("%s and %s", groups[i][0], groups[j][k]);
    assert_false(mc_output_is_same("/dev/null", "/dev/null"));
    assert_false(mc_output_is_same("circle", "file"));
}

static void a_large_write_arrives_whole_between_small_ones(void **state)
{
    (void)state;
    enum { WORDS = (9 << 20) / 4 + 5 };
    static uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i;
    struct mc_output *output = open_with("large", "<");
    assert_int_equal(mc_output_write(output, words, sizeof words, NULL), 0);
    assert_int_equal(mc_output_write(output, ">", 1, NULL), 0);
    assert_int_equal(mc_output_commit(output, NULL), 0);
    struct bytes found = read_file("large");
    assert_int_equal(found.size, sizeof words + 2);
    assert_int_equal(memcmp(found.data + 1, words, sizeof words), 0);
    assert_int_equal(found.data[found.size - 1], '>');
    free(found.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_changes_only_at_the_commit),
        cmocka_unit_test(a_write_that_finds_no_room_leaves_the_old_file),
        cmocka_unit_test(a_large_write_arrives_whole_between_small_ones),
        cmocka_unit_test(links_and_permissions_survive),
        cmocka_unit_test(a_descriptor_is_written_in_place),
        cmocka_unit_test(a_hopeless_path_is_refused_at_once),
        cmocka_unit_test(files_are_compared_and_not_their_spellings),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
