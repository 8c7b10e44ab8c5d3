#include <cmath>

#include "tests/cli/fixture.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;

class Raw : public Cli {
 protected:
  std::vector<std::string> Selected(const std::string& list) const {
    std::vector<std::string> names;
    for (const Json& row : Rows("raw matmul.klt -k matmul_tiled --metrics " + list, "metrics")) {
      names.push_back(row["metric"]);
    }
    return names;
  }
};

TEST_F(Raw, SelectsByNameBaseNameAndExpression) {
  EXPECT_THAT(Selected("smsp__inst_executed"), ElementsAre("smsp__inst_executed.sum"));
  EXPECT_THAT(Selected("sm__cycles_elapsed.max,dram__bytes_read"),
              ElementsAre("sm__cycles_elapsed.max", "dram__bytes_read.sum"));
  EXPECT_THAT(
      Selected("'regex:^dram__bytes_[a-z]{4,5}\\.sum$' --metrics gpu__time_duration"),
      ElementsAre("gpu__time_duration.sum", "dram__bytes_read.sum", "dram__bytes_write.sum"));
}

TEST_F(Raw, KnowsTheNamesThatNsightComputeDerives) {
  EXPECT_THAT(Selected("'launch__block_dim*'"),
              ElementsAre("launch__block_dim_x", "launch__block_dim_y", "launch__block_dim_z"));
}

TEST_F(Raw, CountersShowTheDerivedNamesThatWereAskedFor) {
  box_.Write(
      "synthetic.klt", Synthetic([](ChunkBuilder& builder) {
        builder.description().SetProcess(
            {.options = "--metrics=sass__inst_executed_local_loads", .start_ns = kStart});
        builder.Add(CountersEvent{.kernel_name = "k",
                                  .metrics = {{"smsp__sass_inst_executed_op_local_ld.sum", "inst"}},
                                  .values = {7}});
      }));
  EXPECT_EQ(Rows("counters synthetic.klt", "kernels").at(0)["sass__inst_executed_local_loads"], 7);
}

TEST_F(Raw, ScalesAndTransposes) {
  const std::string request = "raw matmul.klt --metrics gpu__time_duration,smsp__inst_executed ";
  EXPECT_EQ(Rows(request + "--transpose", "launches").at(1)["gpu__time_duration.sum"], 274208);
  EXPECT_EQ(Rows(request + "--transpose --print-units auto", "units").at(0)["unit"], "us");
}

TEST_F(Raw, MissingValuesAndOddNamesSurviveEveryLayout) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               builder.Add(CountersEvent{.correlation = 1,
                                         .kernel_name = "=\"k\"",
                                         .metrics = {{"a.sum", "inst"}, {"b.sum", "inst"}},
                                         .values = {NAN, 1e-7}});
               builder.Add(CountersEvent{.correlation = 2,
                                         .launch = 1,
                                         .kernel_name = "other",
                                         .metrics = {{"a.sum", "inst"}},
                                         .values = {0}});
             }));
  EXPECT_THAT(Out("raw synthetic.klt --ncu-csv"),
              AllOf(HasSubstr(R"("'=""k""")"), HasSubstr("\"n/a\",\"0.0000001\"\n"),
                    HasSubstr("\"0\",\"\"\n")));
  const Json rows = Rows("raw synthetic.klt --transpose", "launches");
  EXPECT_TRUE(rows.at(0)["a.sum"].is_null());
  EXPECT_EQ(rows.at(1)["a.sum"], 0);
  EXPECT_TRUE(rows.at(1)["b.sum"].is_null());
}

}  // namespace
}  // namespace klt::test
