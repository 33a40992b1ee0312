-- Under load the table is analysed every few seconds. Its plans are pinned, so 1,500 sampled rows do as well as 30,000.
ALTER TABLE state ALTER version SET STATISTICS 0, ALTER retrying SET STATISTICS 0,
    ALTER due SET STATISTICS 5, ALTER status SET STATISTICS 5;
