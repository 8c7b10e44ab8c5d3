// record, doctor and metrics, with the real agent on the fake GPU; and the package.
#include <dlfcn.h>

#include <fstream>

#include "common/options/metric_sets.h"
#include "tests/cli/recording_fixture.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;

class Record : public OnFakeGpu {
 protected:
  int Launches(const std::string& file) const {
    return Rows("stats " + file, "cuda_gpu_kern_sum").at(0)["count"];
  }
  std::string Files() const { return box_.Run("ls -I matmul.klt -I vector_add.klt").out; }
};

TEST_F(Record, TakesAllThatASectionShows) {
  // On a busy host, 8 ms between the start and the stop of sampling would overflow its buffer.
  setup_ += "export FAKE_CUPTI_PROMPT_HOST=1";
  for (const MetricSet& section : MetricSections()) {
    const std::string only = " --section " + section.name;
    ASSERT_EQ(Run("record -q -f -o t.klt" + only + " -- fake_program launch:k,us=50").status, 0);
    for (const Json& row : Rows("details t.klt" + only, "metrics")) {
      EXPECT_NE(row["status"], "not_collected") << section.name << " lacks " << row["metric"];
    }
  }
  EXPECT_THAT(Run("record --list-sections").out, HasSubstr("SourceCounters"));
}

TEST_F(Record, TheFullSetAddsNoColumnsAndNamesTheFlagForSamples) {
  ASSERT_EQ(Run("record -q -o t.klt --set full -- fake_program launch:k").status, 0);
  EXPECT_THAT(Run("counters t.klt").out, AllOf(HasSubstr("Limited by"), Not(HasSubstr("smsp__"))));
  EXPECT_THAT(Run("details t.klt").out, HasSubstr("Record with --section PmSampling"));
}

TEST_F(Record, ShowsProgressThenASummaryAndLeavesStdoutToTheProgram) {
  const Outcome outcome =
      Run("record --set basic -o 'my run' -- fake_program repeat:3 [ launch:add ] print:done");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, AllOf(StartsWith("kernelight: replay 1: add, "),
                                 HasSubstr("wrote my run.klt: 3 kernels"), HasSubstr("Limited by"),
                                 HasSubstr("Next: kernelight timeline 'my run.klt'")));
  EXPECT_EQ(Files(), "my run.klt\n");
  EXPECT_EQ(Launches("'my run.klt'"), 3);
  EXPECT_EQ(Run("record -q --set basic fake_program launch:add").err, "");
}

TEST_F(Record, ReplacesATraceOnlyWithForceAndOnlyByANewOne) {
  ExpectRefusal("record -o matmul.klt -- fake_program launch:a print:ran", 1, "Add -f");
  ExpectRefusal("record -f -o matmul.klt -- true", 1, "'true' never used CUDA");
  EXPECT_EQ(Launches("matmul.klt"), 6);
  Out("record -f -o matmul.klt -- fake_program launch:a");
  EXPECT_EQ(Launches("matmul.klt"), 1);
  Out("record fake_program launch:a");
  Out("record fake_program launch:a");
  EXPECT_EQ(Files(), "report1.klt\nreport2.klt\n");
}

TEST_F(Record, JoinsChildrenIntoOneFile) {
  const Outcome outcome =
      Run("record -k b -o t.klt -- sh -c 'fake_program launch:a; cd /; fake_program launch:b'");
  EXPECT_THAT(outcome.err, Not(HasSubstr("no kernel matched")));
  EXPECT_EQ(Files(), "t.klt\n");
  EXPECT_EQ(Rows("info t.klt", "processes").size(), 2);
  EXPECT_EQ(Rows("counters t.klt", "kernels").size(), 1);
}

TEST_F(Record, LeavesChildrenOutOnRequest) {
  const std::string only = "record -q -f -o t --target-processes application-only ";
  Out(only + "fake_program launch:parent 'shell:fake_program launch:child'");
  EXPECT_THAT(Names("kernel"), ElementsAre("parent"));
  ExpectRefusal(only + "sh -c 'fake_program launch:child; true'", 1, "If its children do");
}

TEST_F(Record, GivesEachRankOfAJobItsOwnFile) {
  Out("record -q -f -o t -e RANK=0 fake_program launch:a");
  setup_ += "export OMPI_COMM_WORLD_RANK=1";
  Out("record -q -f -o t fake_program launch:b");
  EXPECT_EQ(Files(), "t.klt\nt.rank1.klt\n");
  const Json processes = Rows("info t.rank1.klt t.klt", "processes");
  EXPECT_EQ(std::pair(processes[0]["rank"], processes[1]["rank"]), std::pair(Json(0), Json(1)));
}

TEST_F(Record, TracesWhatWasAskedFor) {
  const auto kinds = [&](const std::string& trace) {
    Out("record -q -f -o t -t " + trace + " fake_program push:r last_error launch:a sync pop");
    const Json process = Rows("info t.klt", "processes").at(0);
    return std::vector<int>{process["kernels"], process["calls"], process["syncs"],
                            process["ranges"]};
  };
  EXPECT_THAT(kinds("cuda,nvtx"), ElementsAre(1, 2, 1, 1));
  EXPECT_THAT(kinds("cuda"), ElementsAre(1, 2, 1, 0));
  EXPECT_THAT(kinds("cuda-all"), ElementsAre(1, 3, 1, 0));
  EXPECT_THAT(kinds("gpu"), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(kinds("nvtx"), ElementsAre(0, 0, 0, 1));
  ExpectRefusal("record -t nvtx fake_program launch:a", 1, "ended no NVTX range");
}

TEST_F(Record, RunsANsightSystemsCommandLine) {
  const Outcome outcome =
      Run("profile --trace=cuda,nvtx,osrt --sample=none --stats=true --force-overwrite=true "
          "--cuda-memory-usage=true -o t fake_program malloc:3000 malloc:4000 free push:r launch:a "
          "pop");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("lacks Nsight Systems' tracing of osrt"));
  EXPECT_EQ(outcome.out, Out("stats t.klt"));
  const Json use = Rows("stats t.klt -r cuda_memory_usage", "cuda_memory_usage").at(0);
  EXPECT_EQ(use["peak_bytes"], 7000);
  EXPECT_EQ(use["unreleased_bytes"], 3000);
}

TEST_F(Record, TakesTheCostliestKernelsOfAnEarlierTraceAtTypicalLaunches) {
  const std::string start =
      " fake_program launch:hot,us=900 launch:cold launch:ncclAllReduce,us=9000 launch:warm,us=500";
  const std::string rest =
      " launch:hot,us=100 launch:hot,us=100 launch:hot,us=50 launch:hot,us=101 "
      "launch:hot,us=700 capture [ launch:node,us=9000 ] instantiate graph";
  Out("record -q -o first" + start + rest);
  const Outcome outcome =
      Run("record --top 3 --from first.klt --print-details all -o t" + start + rest);
  EXPECT_THAT(outcome.err, HasSubstr("replaying 3 kernels, with 56% of the kernel time"));
  EXPECT_EQ(outcome.out, Out("details t.klt"));
  std::map<std::string, int> launches;
  for (const Json& row : Rows("raw t.klt", "metrics")) launches[row["kernel"]] = row["launch"];
  EXPECT_EQ(launches, (std::map<std::string, int>{{"hot", 7}, {"node", 9}, {"warm", 3}}));

  EXPECT_THAT(Run("record --top 3 --from first.klt -f -o t" + start).err,
              HasSubstr("ended before the launch that --top chose of 2 of its kernels"));
  ExpectRefusal("record --top 2 --from first.klt -k ncclAllReduce true", 1,
                "no launch that can be replayed");
  ExpectRefusal("record --top 2 --from none.klt true", 1, "cannot read none.klt");
}

TEST_F(Record, ListsTheSetsAndKeepsCountersShortForEach) {
  EXPECT_THAT(Out("record --list-sets"), AllOf(HasSubstr("\nbasic "), HasSubstr("\ndetailed ")));
  const auto columns = [&](const std::string& file) {
    return Rows("counters " + file, "kernels").at(0).size();
  };
  EXPECT_EQ(columns("$SOURCE/tests/recordings/matmul_detailed.klt"), columns("matmul.klt"));
}

TEST_F(Record, ExportsBesideTheTrace) {
  Out("record -q -o t --export=sqlite fake_program repeat:3 [ launch:a ]");
  Out("import t.sqlite -o back.klt");
  EXPECT_EQ(Launches("back.klt"), 3);
  ExpectRefusal("record -o t.trace --export=sqlite fake_program print:ran", 1, "t.sqlite exists");
}

TEST_F(Record, KeepsTheStackOfEachLaunch) {
  Out("record -q -o t --call-stack fake_program repeat:2 [ launch:a ] threads:1 [ launch:b ]");
  const Json sites = Rows("stats t.klt -r cuda_launch_site_sum", "cuda_launch_site_sum");
  ASSERT_EQ(sites.size(), 2);
  EXPECT_EQ(sites[0]["count"], 2);
  for (const Json& site : sites) {
    EXPECT_THAT(site["function"], HasSubstr("SubmitWork"));
    const std::string line =
        box_.Run("sed -n " + site["line"].dump() + "p $SOURCE/tests/fake_cupti/fake_program.cc")
            .out;
    EXPECT_THAT(line, HasSubstr("Check(Submit("));
  }
}

TEST_F(Record, PassesTheStatusAndSignalsOn) {
  EXPECT_EQ(Run("record -o t.klt -- fake_program launch:a exit:42").status, 42);
  EXPECT_EQ(Launches("t.klt"), 1);
  const Outcome killed =
      Run("record -f -o t.klt -- fake_program launch:a sync touch:up sleep:60000 &\n"
          "until [ -e up ] && kernelight info t.klt.*.part &> /dev/null; do sleep 0.05; done\n"
          "kill -TERM $!; wait $!");
  EXPECT_EQ(killed.status, 128 + SIGTERM);
  EXPECT_THAT(killed.err, HasSubstr("incomplete"));
  EXPECT_EQ(Files(), "t.klt\nup\n");
}

TEST_F(Record, JoinsBothImagesOfAnExec) {
  Out("record -q -o t.klt -- sh -c 'fake_program launch:a & fake_program init exec [ launch:b ]; "
      "wait'");
  EXPECT_THAT(Names("kernel"), testing::UnorderedElementsAre("a", "b"));
  EXPECT_EQ(Rows("info t.klt", "processes").size(), 3);
}

TEST_F(Record, TellsLongNamesApartThatDifferOnlyAtTheirEnd) {
  for (const size_t arguments : {2'000, 65'000}) {
    const std::string launch = " launch:_Z1kI" + std::string(arguments, 'i');
    Out("record -q -f -o t.klt fake_program" + launch + "fEvv" + launch + "dEvv" + launch + "dEvv");
    const Json rows = Rows("stats t.klt", "cuda_gpu_kern_sum");
    ASSERT_EQ(rows.size(), 2);
    EXPECT_EQ(std::pair(rows[0]["count"], rows[1]["count"]), std::pair(Json(2), Json(1)));
  }
}

// A synthetic trace, whose bulk is zeros that stay holes in the file.
TEST_F(Record, ATraceOfThreeGigabytesIsWrittenAndReadInPieces) {
  const std::string zeros(size_t{1} << 20, '\0');
  std::ofstream file(box_ / "t.klt", std::ios::binary);
  size_t largest_chunk = 0;
  const auto write = [&](std::string_view chunk) {
    largest_chunk = std::max(largest_chunk, chunk.size());
    const std::string_view block(zeros.data(), 1 << 14);
    for (; chunk.size() > block.size(); chunk.remove_prefix(block.size())) {
      chunk.starts_with(block) ? file.seekp(block.size(), std::ios::cur)
                               : file.write(chunk.data(), block.size());
    }
    file << chunk;
  };
  ChunkBuilder builder(1, 1,
                       {.read_clock =
                            [] {
                              return ClockSnapshot{kStart, kStart};
                            },
                        .write = write});
  builder.description().SetProcess({.pid = 1, .start_ns = kStart});
  for (int64_t i = 1; i <= 3000; ++i) {
    builder.AddCubin(i, zeros);
    builder.Add(Launch("k", At(10 * i, 10 * i + 5), i));
  }
  builder.Finish();
  EXPECT_GT(file.tellp(), 3'000'000'000);
  EXPECT_LT(largest_chunk, 2 * zeros.size());
  file.close();
  setup_ += "ulimit -v 500000";
  const Json process = Rows("info t.klt", "processes").at(0);
  EXPECT_EQ(std::pair(process["kernels"], process["state"]),
            std::pair(Json(3000), Json("complete")));
}

TEST_F(Record, ListsProcessesInTheOrderOfTheirStarts) {
  box_.Write("app.sh", "for n in 1 2 3 4 5 6; do fake_program launch:k$n; done");
  EXPECT_EQ(Run("record -q -o t.klt --metrics smsp__inst_executed.sum sh app.sh").status, 0);
  std::string kernels;
  for (const Json& row : Rows("raw t.klt --metrics smsp__inst_executed.sum", "metrics")) {
    kernels += row["kernel"];
  }
  EXPECT_EQ(kernels, "k1k2k3k4k5k6");
}

TEST_F(Record, WarnsOfADerivedMetricThatIsMisspelt) {
  const Outcome outcome =
      Run("record -o t.klt --metrics launch__grid_sise,launch__block_size fake_program launch:a");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("'launch__grid_sise' has no value here; the nearest is "
                                           "launch__grid_size."),
                                 Not(HasSubstr("launch__block_size"))));
}

TEST_F(Record, RefusesBeforeRunningTheProgram) {
  const std::string program = " -- fake_program launch:a print:ran";
  ExpectRefusal("record", 2, "name the program");
  ExpectRefusal("record --sets basic" + program, 2, "Did you mean --set?");
  ExpectRefusal("record --metrics dram__byte_read.sum" + program, 2,
                "Did you mean dram__bytes_read.sum?");
  ExpectRefusal("record -o absent/t.klt" + program, 1, "Create the folder");
  ExpectRefusal("record -f -o /dev/null" + program, 1, "not a regular file");
  ExpectRefusal("record -- ./absent", 1, "cannot run './absent'");
  ExpectRefusal("record -- ./matmul.klt", 1, "executable");
  setup_ += "export CUDA_INJECTION64_PATH=libother.so";
  ExpectRefusal("record" + program, 1, "another profiler is attached");
  EXPECT_EQ(Files(), "");
}

TEST_F(Record, SaysOnceWhyNothingWasTraced) {
  const std::string healthy = setup_;
  for (const auto& [fault, words] :
       std::map<std::string, std::string>{{"KERNELIGHT_CUPTI=/absent", "no CUPTI library"},
                                          {"FAKE_CUPTI_HOLDER=Kineto", "'Kineto'"},
                                          {"FAKE_CUPTI_VERSION=18", "12.6 to 13.x"}}) {
    setup_ = healthy + "export " + fault;
    ExpectRefusal("record -- fake_program launch:a touch:ran", 1, words);
    EXPECT_EQ(box_.Run("rm ran").status, 0);
    EXPECT_EQ(Files(), "");
    EXPECT_THAT(Run("doctor --format csv").out, HasSubstr(",problem,"));
  }
}

TEST_F(Record, WithoutCounterPermissionTheTraceIsStillRecorded) {
  setup_ += "export FAKE_CUPTI_FAIL=cuptiProfilerGetCounterAvailability:35";
  const Outcome outcome = Run("record -q --set basic -o t.klt -- fake_program launch:a launch:a");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
  EXPECT_EQ(std::count(outcome.err.begin(), outcome.err.end(), '\n'), 1);
  EXPECT_EQ(Launches("t.klt"), 2);
  ExpectRefusal("counters t.klt", 1, "CAP_SYS_ADMIN");
  const Outcome doctor = Run("doctor --format csv");
  EXPECT_EQ(doctor.status, 1);
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("tracing,ok"), HasSubstr("counters 0,problem")));
}

TEST_F(Record, AFilterThatMatchedNothingListsTheKernels) {
  ExpectRefusal("record -q -k ad -o t.klt -- fake_program launch:add launch:mul", 0,
                "launched: add, mul");
  EXPECT_EQ(Launches("t.klt"), 1);
}

TEST_F(Record, RangesWithoutCudaAreKept) {
  ExpectRefusal("record -o t.klt -- fake_program push:a pop", 1, "only NVTX ranges");
  EXPECT_EQ(Rows("stats t.klt", "nvtx_sum").size(), 1);
}

TEST_F(Record, NamesAMissingDriverOrGpu) {
  setup_ += "export FAKE_CUDA_DEVICES=0";
  ExpectRefusal("record -- true", 1, "offers no GPU");
  if (dlopen("libcuda.so.1", RTLD_LAZY) != nullptr) GTEST_SKIP() << "this machine has a driver";
  setup_.clear();
  const Outcome outcome = Run("record -- matmul --size 16");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("no NVIDIA driver"));
  ExpectRefusal("metrics dram", 1, "--chip GH100");
}

TEST_F(Record, DoctorPassesAHealthyMachine) {
  EXPECT_THAT(Out("doctor"),
              AllOf(HasSubstr("Fake H100"), HasSubstr("GH100"), Not(HasSubstr("problem"))));
}

using Metrics = Cli;

TEST_F(Metrics, AreSearchedCompletedAndListedBySetWithoutAGpu) {
  EXPECT_THAT(Out("metrics --chip gh100 bank conflicts"), HasSubstr("l1tex__data_bank_conflicts"));
  EXPECT_THAT(Out("metrics --chip GA100 dram__bytes_read --format csv"),
              HasSubstr("\ndram__bytes_read.sum.per_second,byte/s,"));
  EXPECT_THAT(Out("metrics --chip GB202 --set basic"),
              AllOf(HasSubstr("dram__bytes_op_read.sum"), HasSubstr("passes on this chip")));
  EXPECT_THAT(Out("metrics --list-chips"), HasSubstr("\nTU104\n"));
  ExpectRefusal("metrics --chip H100", 1, "GH100");
  ExpectRefusal("metrics --chip GH100 dram__byts", 1, "nearest name is dram__bytes");
}

using Package = Record;

TEST_F(Package, RunsFromAnyFolderAndLinksIntoAnotherProject) {
  const Outcome built = box_.Run(
      "set -e; cmake --install \"$BUILD\" --prefix installed; mv installed 'moved here'\n"
      "cmake -S \"$SOURCE/tests/package\" -B app -G Ninja -DCMAKE_PREFIX_PATH=\"$PWD/moved here\"\n"
      "cmake --build app");
  ASSERT_EQ(built.status, 0) << built.out << built.err;
  EXPECT_EQ(box_.Run("readelf -d 'moved here'/bin/* | grep NEEDED |"
                     "grep -vE 'libc.so|libm.so|ld-linux|libkernelight.so'")
                .out,
            "");
  const Outcome ran = box_.Run(setup_ +
                               "set -e; app/consumer\n"
                               "'moved here/bin/kernelight' record -o t.klt fake_program launch:a\n"
                               "'moved here/bin/kernelight' doctor --format csv");
  ASSERT_EQ(ran.status, 0) << ran.err;
  EXPECT_THAT(ran.out, HasSubstr("moved here/lib/libkernelight.so"));
  EXPECT_EQ(Rows("info consumer.klt", "processes").at(0)["state"], "complete");
  EXPECT_EQ(Launches("t.klt"), 1);
}

}  // namespace
}  // namespace klt::test
