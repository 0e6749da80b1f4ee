/* ColPack as `manycore bench --colpack` takes it. It is no part of the build:
 *
 *     c++ -O2 colpack.cpp -lColPack -o colpack
 *     colpack GRAPH RULE ORDER COLORS
 *
 * docs/benchmark-method.md has the protocol. */
#include <ColPack/ColPackHeaders.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace
{

using Words = std::vector<int32_t>;

Words read_words(std::istream &file, size_t count)
{
    Words words(count);
    file.read(reinterpret_cast<char *>(words.data()), count * sizeof(int32_t));
    return words;
}

/* ADOL-C's form: each row is its length, and then its entries. */
std::vector<std::vector<unsigned>> read_rows(const char *path)
{
    std::ifstream file(path, std::ios::binary);
    file.exceptions(std::ios::failbit);
    Words sizes = read_words(file, 2), offsets = read_words(file, sizes[0] + 1);
    std::vector<std::vector<unsigned>> rows(sizes[0]);
    for (size_t row = 0; row < rows.size(); row++) {
        Words entries = read_words(file, offsets[row + 1] - offsets[row]);
        rows[row].push_back(entries.size());
        rows[row].insert(rows[row].end(), entries.begin(), entries.end());
    }
    return rows;
}

template <class Work> void time_ordering_and_coloring(Work work)
{
    auto start = std::chrono::steady_clock::now();
    work();
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    printf("runtime: %.6f\n", taken.count());
}

std::vector<int> color(std::vector<unsigned *> &rows, const std::string &rule, const char *order)
{
    static const std::map<std::string, std::string> variants = {
        {"distance-2", "DISTANCE_TWO"}, {"star", "STAR"}, {"acyclic", "ACYCLIC"}};
    std::vector<int> colors;
    int count = rows.size();
    if (rule == "partial") {
        ColPack::BipartiteGraphPartialColoringInterface matrix(SRC_MEM_ADOLC, rows.data(), count,
                                                               count);
        time_ordering_and_coloring(
            [&] { matrix.PartialDistanceTwoColoring(order, "COLUMN_PARTIAL_DISTANCE_TWO"); });
        matrix.GetRightVertexColors(colors);
    } else {
        ColPack::GraphColoringInterface graph(SRC_MEM_ADOLC, rows.data(), count);
        time_ordering_and_coloring([&] { graph.Coloring(order, variants.at(rule)); });
        graph.GetVertexColors(colors);
    }
    return colors;
}

} // namespace

int main(int count, char **arguments)
{
    if (count != 5) {
        fprintf(stderr, "usage: colpack GRAPH distance-2|partial|star|acyclic ORDER COLORS\n");
        return 2;
    }
    auto rows = read_rows(arguments[1]);
    std::vector<unsigned *> pointers;
    for (auto &row : rows)
        pointers.push_back(row.data());
    std::vector<int> colors = color(pointers, arguments[2], arguments[3]);
    std::ofstream file(arguments[4], std::ios::binary);
    file.write(reinterpret_cast<const char *>(colors.data()), colors.size() * sizeof(int));
    return file.flush() ? 0 : 1;
}
